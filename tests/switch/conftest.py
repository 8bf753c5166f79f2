import pytest

import rocmini


@pytest.fixture
def switched(cupy):
    """CuPy's sparse package, with the switch on."""
    import cupyx.scipy.sparse.linalg

    with rocmini.patch_cupy():
        yield cupyx.scipy.sparse
