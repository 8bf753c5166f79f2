import torch

from docs.examples import learned_sampling


def test_learned_points_suit_unseen_images(device):
    torch.manual_seed(0)
    start = 0.8 * torch.randn(40, 2, device=device)
    unseen, learned = (
        learned_sampling.phantoms(8, 16, device),
        learned_sampling.learn(start, 16, 12),
    )
    assert learned_sampling.error(unseen, learned) < 0.9 * learned_sampling.error(unseen, start)
