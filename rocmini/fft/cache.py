"""Controls the cache that transforms without a plan share."""

from rocmini.runtime.executor import RECENTLY_BOUND
from rocmini.runtime.integers import as_integer

from ._execution.cache import SHARED, CacheInfo


def cache_info() -> CacheInfo:
    """The state of the cache that transforms without a plan share, over all devices.

    Returns
    -------
    CacheInfo
        A named tuple of ``entries``, ``bytes``, ``limit``, ``hits`` and ``misses``.

    Notes
    -----
    Does not wait for the GPU.
    """
    return SHARED.info()


def cache_clear() -> None:
    """Drop every cached transform, and each table and kernel that no plan or captured call holds.

    Notes
    -----
    Freeing them waits for the GPU. A dropped kernel is loaded from disk when it is next needed.
    """
    SHARED.clear()
    RECENTLY_BOUND.clear()


def set_cache_limit(size: int) -> None:
    """Limit the cache of transforms, dropping the least recently used ones if need be.

    Parameters
    ----------
    size : int
        The most bytes of tables. The default is 256 MiB.

    Notes
    -----
    Freeing a table waits for the GPU.
    """
    if (size := as_integer("size", size)) < 0:
        raise ValueError(f"size must not be negative; got {size}")
    SHARED.set_limit(size)
