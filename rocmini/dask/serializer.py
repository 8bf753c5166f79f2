"""Sends CuPy's arrays between Dask's workers where Dask cannot.

Dask's own serializer needs Numba or RMM, which AMD machines lack. The error is then raised inside
a worker's transfer, which is tried again for ever. Here such arrays go by pickle instead, so only
the sender has to know.
"""

import contextlib
import importlib
import weakref

import dask.config
from distributed import Client, WorkerPlugin
from distributed.protocol.cuda import cuda_deserialize, cuda_serialize
from distributed.protocol.serialize import dask_deserialize, dask_serialize


def _load_dasks_serializer_if_possible() -> None:
    with contextlib.suppress(ImportError):  # Dask pickles a type that has nothing registered
        importlib.import_module("distributed.protocol.cupy")


class _Importing(WorkerPlugin):
    """A worker imports this module as it unpickles the plugin."""

    name, idempotent = "rocmini-serializer", True


def register() -> None:
    """In this process, and in the workers of each cluster that it starts later."""
    for lookup in (cuda_serialize, cuda_deserialize, dask_serialize, dask_deserialize):
        for package in ("cupy", "cupyx"):
            lookup.register_lazy(package, _load_dasks_serializer_if_possible)
    if __name__ not in (preloaded := dask.config.get("distributed.worker.preload")):
        dask.config.set({"distributed.worker.preload": [*preloaded, __name__]})


_installed: weakref.WeakSet[Client] = weakref.WeakSet()


def install(client: Client) -> None:
    """In the workers that a client has, and those that join it."""
    if client not in _installed:
        client.register_plugin(_Importing())
        _installed.add(client)
