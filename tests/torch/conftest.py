import importlib.util

import pytest

if importlib.util.find_spec("torch"):
    import torch
else:
    collect_ignore_glob = ["*"]


@pytest.fixture
def device(where, cold):
    if where.on_gpu and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return "cuda" if where.on_gpu else "cpu"


@pytest.fixture
def draw(device, rng):
    """Seeded tensors, which need gradients."""

    def drawn(*shape, dtype=torch.float64):
        parts = torch.tensor(rng.standard_normal((*shape, 2)))
        values = torch.view_as_complex(parts) if dtype.is_complex else parts[..., 0]
        return values.to(device, dtype, copy=True).requires_grad_()

    return drawn


@pytest.fixture
def plans(monkeypatch):
    """A list that grows with each plan that is made for a tensor."""
    from rocmini.torch import _csr_tensors, cache_clear, transforms

    made = []
    for module, name in (transforms, "_plan"), (_csr_tensors, "_pattern"):
        plan = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, plan=plan: made.append(None) or plan(*a))
    cache_clear()
    return made
