"""What SciPy has and rocmini lacks, each with an alternative."""

from typing import Any, NoReturn


class UnsupportedError(NotImplementedError, AttributeError):
    """Also an AttributeError, so that `hasattr` is false."""


FORMATS = {
    "dia": "diags_array and spdiags build CSR matrices from diagonals, and diagonal(k) reads one",
    "bsr": "csr_array takes a SciPy BSR matrix, and optimize() picks a fast layout",
}
FUNCTIONS = {
    **{f"{name}_{kind}": FORMATS[name] for name in FORMATS for kind in ("array", "matrix")},
    "expand_dims": "use A.reshape, for up to two dimensions",
    "get_index_dtype": "indices are int32 where that fits, else int64",
    "safely_cast_index_arrays": "assign A.indices and A.indptr after astype",
}


def refuse_format(name: str) -> NoReturn:
    raise UnsupportedError(
        f"rocmini has no {name.upper()} format: {FORMATS[name]}. "
        f"A.get().to{name}() gives SciPy's, on the host"
    )


def check_format(name: str, supported: tuple[str, ...]) -> None:
    if name in FORMATS:
        refuse_format(name)
    if name not in supported:
        raise ValueError(f"format must be one of {', '.join(supported)}, lil, dok; got {name!r}")


def refuse_function(name: str) -> NoReturn:
    if name in FUNCTIONS:
        raise UnsupportedError(f"rocmini.sparse has no {name}: {FUNCTIONS[name]}")
    raise AttributeError(f"module 'rocmini.sparse' has no attribute {name!r}")


def conversion(name: str) -> Any:
    """A property that takes the place of the method that would convert to this format."""
    return property(lambda _: refuse_format(name), doc=f"Not supported: {FORMATS[name]}.")


def member(name: str, alternative: str) -> Any:
    def refuse(_: Any) -> NoReturn:
        raise UnsupportedError(f"rocmini's matrices have no {name}: {alternative}")

    return property(refuse, doc=f"Not supported: {alternative}.")
