"""What rocmini's other packages may use of the sparse package. It is not a public interface."""

from ._algorithms.merging import combine
from ._algorithms.selection import pick_rows, select_columns, select_rows
from ._algorithms.sparse_product import spgemm
from ._common.protocols import NotAnArray
from ._matrix.assembly import SparseLike, is_cupy_sparse
from ._matrix.matrix import SparseMatrix, from_csr
from ._matrix.operands import for_products, index_arrays, live
from ._matrix.snapshot import Snapshot
from ._matrix.ufuncs import ZERO_PRESERVING
from ._numpy_functions import concatenate, take, tensordot
from ._spmv.diagonal_products import multiply_diagonals
from ._spmv.operator import multiply_into
from ._spmv.sampled_products import sampled_product
from ._spmv.update import View
from ._storage.entries import Coo, Csr
from ._storage.ownership import Indices
from ._storage.structures import CsrPattern
