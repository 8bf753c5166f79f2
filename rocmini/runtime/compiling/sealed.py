"""Cached binaries. Loading a damaged one can kill the process, so each ends with its digest."""

import hashlib
import tempfile
from pathlib import Path

_DIGEST_BYTES = 32


def read_sealed(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    contents = path.read_bytes() if path.exists() else b""
    binary, digest = contents[:-_DIGEST_BYTES], contents[-_DIGEST_BYTES:]
    return binary if hashlib.sha256(binary).digest() == digest else None


def write_sealed(path: Path, binary: bytes) -> None:
    """It is written aside and renamed, so that another process never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        written = Path(folder, path.name)
        written.write_bytes(binary + hashlib.sha256(binary).digest())
        written.replace(path)
