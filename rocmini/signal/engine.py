"""What rocmini's other packages may use of the signal package. It is not a public interface."""

from ._calling import IN_CUPYS_ORDER
from ._coefficients import normalized, rounded
from ._engines.direct import MAX_RANK, Pass, Rule, convolve, correlate, correlate_separably
from ._engines.linear_filters import cascade
from ._engines.recurrence import MAX_ORDER
from ._engines.tiles import Edge, tap_dtype
