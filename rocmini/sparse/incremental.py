"""The formats for assembling a matrix entry by entry."""

from ._matrix.host_formats import HostFormat
from .base import sparray, spmatrix


@sparray.register
class lil_array(HostFormat):
    """SciPy's list of lists, on the host. Its ``tocsr`` gives rocmini's matrix.

    Parameters
    ----------
    arg1 : tuple of int, sparse matrix or array_like
        A shape, or a matrix of any library to copy to the host.
    shape : tuple of int, optional
        The rows and the columns, if `arg1` is a matrix.
    dtype : dtype, optional
        The default is that of `arg1`, or float64.
    copy : bool
        If true, nothing is shared with an `arg1` of the same format.
    maxprint : int, optional
        The number of entries that ``print`` shows.

    Examples
    --------
    >>> A = sparse.lil_array((2, 2))
    >>> A[0, 1] += 3
    >>> print(A.tocsr() @ cp.ones(2))
    [3. 0.]
    """

    __module__ = "rocmini.sparse"
    format = "lil"


@sparray.register
class dok_array(HostFormat):
    """SciPy's dictionary of keys, on the host. Its ``tocsr`` gives rocmini's matrix.

    Parameters
    ----------
    arg1, shape, dtype, copy, maxprint
        As for `lil_array`.
    """

    __module__ = "rocmini.sparse"
    format = "dok"


@spmatrix.register
class lil_matrix(HostFormat):
    """As `lil_array`, but ``*`` is the matrix product.

    Parameters
    ----------
    arg1, shape, dtype, copy, maxprint
        As for `lil_array`.
    """

    __module__ = "rocmini.sparse"
    format, _is_matrix = "lil", True


@spmatrix.register
class dok_matrix(HostFormat):
    """As `dok_array`, but ``*`` is the matrix product.

    Parameters
    ----------
    arg1, shape, dtype, copy, maxprint
        As for `lil_array`.
    """

    __module__ = "rocmini.sparse"
    format, _is_matrix = "dok", True
