import numpy as np
import pytest
import torch

from subtda.models import empty_space
from subtda.models.empty_space import SECOND, SECONDFPN, Span, skipping_empty_space


def networks(strides, depths, upsampling):
    torch.manual_seed(0)
    widths = [6] * len(strides)
    backbone, neck = SECOND(4, widths, depths, strides), SECONDFPN(widths, widths, upsampling)
    for part in (backbone, neck):
        for name, value in part.eval().state_dict().items():
            # Positive, so that no ReLU hides the far reach of a point, or a blank map's border.
            if value.ndim:
                value.uniform_(0.5, 1) if 'var' in name else value.uniform_(0, 0.1)
            if name.endswith('weight') and value.ndim == 1:
                value += 0.4
            value *= 0 if 'mean' in name else 1
    return backbone, neck


def test_the_reach_of_a_cell_by_hand():
    # At stride 2, cell 21 lies under outputs 10 and 11. Two more layers add two on each side.
    assert Span(21, 22, 100).after(2, 3) == Span(8, 14, 50)
    assert Span(20, 21, 100).after(2, 1) == Span(10, 11, 50)
    assert Span(20, 21, 100).after(1, 3) == Span(17, 24, 100)
    assert Span(0, 99, 99).after(2, 3) == Span(0, 50, 50)


@torch.no_grad()
@pytest.mark.parametrize(
    ('strides', 'depths', 'upsampling', 'size'),
    [
        ([2, 2, 2], [1, 2, 1], [1, 2, 4], (96, 128)),
        ([1, 2], [2, 0], [1, 2], (50, 44)),
        ([2, 1], [0, 1], [2, 2], (45, 67)),
        ([3, 2], [1, 1], [1, 2], (60, 72)),
        ([1, 2], [1, 1], [0.5, 1], (40, 40)),
    ],
)
def test_the_result_is_the_dense_one(strides, depths, upsampling, size):
    (backbone, neck), rng = networks(strides, depths, upsampling), np.random.default_rng(0)
    for trial in range(60):
        canvas = torch.zeros(2, 4, *size)
        # From no point to three, and often on the very edge.
        for _ in range(trial % 4):
            y, x = (rng.integers(-8, side + 8).clip(0, side - 1) for side in size)
            canvas[rng.integers(2), rng.integers(4), y, x] = rng.choice([-3, 1000])
        torch.testing.assert_close(
            skipping_empty_space(canvas, backbone, neck),
            neck(backbone(canvas)),
            atol=1e-5,
            rtol=1e-5,
        )


@torch.no_grad()
def test_a_narrow_scan_is_computed_narrowly_and_follows_new_weights(monkeypatch):
    (backbone, neck), canvas = networks([1, 2], [1, 1], [1, 2]), torch.zeros(1, 4, 200, 48)
    canvas[..., 95:105, :] = 1
    skipping_empty_space(canvas, backbone, neck)
    backbone.blocks[0][1].bias += 1
    expected = neck(backbone(canvas))
    torch.testing.assert_close(skipping_empty_space(canvas, backbone, neck), expected)

    heights, call = [], empty_space.Kernel.__call__
    monkeypatch.setattr(
        empty_space.Kernel, '__call__', lambda k, x: heights.append(x.shape[2]) or call(k, x)
    )
    skipping_empty_space(canvas, backbone, neck)
    assert len(heights) == 6 and max(heights) <= 40
