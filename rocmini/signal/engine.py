"""What rocmini's other packages may use of the signal package. It is not a public interface."""

from ._calling import IN_CUPYS_ORDER
from ._coefficients import normalized, rounded
from ._filters.direct import MAX_RANK, Correlation, Rule, convolve, correlation
from ._filters.linear_filters import cascade
from ._filters.recurrence import max_order
from ._filters.separable import Pass, separable_correlation
from ._filters.tiles import Edge, View, tap_dtype
