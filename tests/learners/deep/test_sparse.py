import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labconsole.learners.deep.sparse import entmax15, sparsemax


def by_bisection(scores, power):
    low, high = scores.max() - 1, scores.max()
    for _ in range(50):
        middle = (low + high) / 2
        too_low = ((scores - middle).clamp_min(0) ** power).sum() > 1
        low, high = (middle, high) if too_low else (low, middle)
    return (scores - low).clamp_min(0) ** power


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=12))
def test_both_meet_their_definitions(values):
    scores = torch.tensor(values, dtype=torch.float64)
    torch.testing.assert_close(sparsemax(scores), by_bisection(scores, 1))
    torch.testing.assert_close(entmax15(scores), by_bisection(scores / 2, 2))


@pytest.mark.parametrize("mapping", [sparsemax, entmax15])
def test_gradients_match_finite_differences(mapping):
    scores = 2 * torch.randn(2, 3, 7, generator=torch.Generator().manual_seed(0)).double()
    assert (mapping(scores) == 0).any()
    assert torch.autograd.gradcheck(mapping, scores.requires_grad_())
