import math

import numpy as np
import torch
from torch.nn import functional as F

from darkped_core.ops.sparse import SparseGrid, submanifold_conv
from darkped_core.ops.voxels import voxelize


def test_voxelize_agrees_with_a_dictionary(device):
    rng = np.random.default_rng(0)
    clouds = [rng.uniform(-1, 3, (count, 4)).astype(np.float32) for count in (300, 0, 200)]
    expected = {}
    for scan, cloud in enumerate(clouds):
        for point in cloud[((cloud[:, :3] >= 0) & (cloud[:, :3] < 2)).all(1)]:
            key = scan, int(point[2] / 2), int(point[1]), int(point[0] / 0.5)
            expected.setdefault(key, []).append(point.tolist())

    voxels = voxelize(
        [torch.from_numpy(c).to(device) for c in clouds], (0.5, 1, 2), (0, 0, 0, 2, 2, 2), 3
    )
    assert list(map(tuple, voxels.coords.tolist())) == sorted(expected)
    for rows, count, key in zip(
        voxels.padded(3).tolist(), voxels.counts, sorted(expected), strict=True
    ):
        assert rows == expected[key][:3] + [[0] * 4] * (3 - count)


def test_voxelize_drops_what_is_not_on_the_grid():
    points = torch.tensor([[0, 0, 0], [1, 0, 0], [math.nan, 0, 0], [0, math.inf, 0], [-1e-6, 0, 0]])
    assert voxelize([points], (1, 1, 1), (0, 0, 0, 1, 1, 1), 9).source.tolist() == [0]
    assert voxelize([points[:0]], (1, 1, 1), (0, 0, 0, 1, 1, 1), 9).padded(9).shape == (0, 9, 3)


def test_submanifold_conv_and_its_gradients_are_those_of_a_dense_one(device):
    torch.manual_seed(0)
    occupied = F.pad(torch.rand(2, 6, 6, device=device) < 0.5, (1, 1, 1, 1))
    grid = SparseGrid(occupied.flatten().nonzero()[:, 0].repeat(2), 8, 2)
    count = int(occupied.sum())
    features = torch.randn(grid.rows, 3, dtype=torch.double, device=device, requires_grad=True)
    weight = torch.randn(9, 3, 5, dtype=torch.double, device=device, requires_grad=True)

    canvas = features.new_zeros(2, 8, 8, 3).index_put((occupied,), features[:count])
    dense = F.conv2d(
        canvas.permute(0, 3, 1, 2), weight.view(3, 3, 3, 5).permute(3, 2, 0, 1), padding=1
    )
    dense = dense.permute(0, 2, 3, 1)[occupied]
    sparse = submanifold_conv(features, grid.neighbours, weight)[:count]
    torch.testing.assert_close(sparse, dense)
    gradients = [
        torch.autograd.grad(out.sin().sum(), (features, weight)) for out in (sparse, dense)
    ]
    torch.testing.assert_close(*gradients)


def test_coarser_puts_each_cell_in_its_quarter():
    grid = SparseGrid(torch.tensor([2 * 8 + 2, 3 * 8 + 2, 4 * 8 + 5]), 8, 1)
    blocks, slots = grid.coarser()
    assert blocks.keys.tolist() == [1 * 4 + 1, 2 * 4 + 2]
    assert slots.tolist() == [0, 2, 4 + 1]
