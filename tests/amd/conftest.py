import pytest

from .compiler import MISSING


@pytest.fixture
def toolchain(lacking):
    if MISSING:
        lacking('the AMD gates need: pip install ".[amd-check]"')
