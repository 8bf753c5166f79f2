"""Controls the cache that transforms without a plan share."""

from rocmini.runtime.integers import as_integer

from ._execution.cache import SHARED, CacheInfo


def cache_info() -> CacheInfo:
    """The state of the cache of planned transforms, over all devices."""
    return SHARED.info()


def cache_clear() -> None:
    """Drop every cached transform, and with it each table that no `Plan` holds."""
    SHARED.clear()


def set_cache_limit(size: int) -> None:
    """Hold at most `size` bytes of tables. The default is 256 MiB."""
    if (size := as_integer("size", size)) < 0:
        raise ValueError(f"size must not be negative; got {size}")
    SHARED.set_limit(size)
