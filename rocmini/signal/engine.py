"""What rocmini's other packages may use of the signal package. It is not a public interface."""

from ._calling import IN_CUPYS_ORDER
from ._coefficients import normalized, rounded
from ._engines.direct import MAX_RANK, Correlation, Rule, convolve, correlation
from ._engines.linear_filters import cascade
from ._engines.recurrence import max_order
from ._engines.separable import Pass, separable_correlation
from ._engines.tiles import Edge, View, tap_dtype
