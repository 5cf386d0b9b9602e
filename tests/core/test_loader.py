import os
import time

import pytest
import torch
from mmengine.dataset import InfiniteSampler, pseudo_collate
from mmengine.structures import InstanceData
from torch.utils.data import DataLoader

from darkped_core.engine.loader import WorkerLoader
from darkped_core.engine.runner import DarkpedRunner
from darkped_core.engine.sampler import SeededSampler


class Noting(list):
    """A data set that leaves a file for each sample that is loaded."""

    def __init__(self, size, folder):
        super().__init__(range(size))
        self.folder = folder

    def __getitem__(self, index):
        (self.folder / str(int(index))).touch()
        boxes = torch.arange(2.0 * (index % 3)).view(-1, 2).flip(0)[:, ::2]
        labels = InstanceData(boxes=boxes, half=boxes.bfloat16(), kept=boxes > 1)
        return dict(index=int(index), labels=labels, pid=os.getpid())


def plain(dataset, **options):
    sampler = SeededSampler(dataset, seed=3)
    return DataLoader(dataset, 2, sampler=sampler, collate_fn=pseudo_collate, **options)


@pytest.mark.parametrize('take_turns', [True, False])
def test_batches_are_those_of_a_plain_loader_from_the_same_workers(take_turns, tmp_path):
    dataset, workers = Noting(71, tmp_path), []
    ours, oracle = WorkerLoader(plain(dataset, num_workers=2), take_turns), plain(dataset)
    next(iter(ours))  # an epoch that is given up leaves nothing behind
    for epoch in range(2):
        for loader in (ours, oracle):
            loader.sampler.set_epoch(epoch)
        batches = list(ours)
        assert len(batches) == len(ours) == 36
        for got, expected in zip(batches, oracle, strict=True):
            assert got['index'] == expected['index']
            for a, b in zip(got['labels'], expected['labels'], strict=True):
                torch.testing.assert_close(a.to_dict(), b.to_dict())
                a.boxes += 1  # it is writable
        workers.append({pid for batch in batches for pid in batch['pid']})
    assert workers[0] == workers[1] and os.getpid() not in workers[0]


@pytest.mark.parametrize('take_turns', [True, False])
def test_a_sampler_may_be_endless(take_turns):
    sampler = InfiniteSampler([7, 8], shuffle=False)
    ours = WorkerLoader(DataLoader([7, 8], 3, sampler=sampler, num_workers=1), take_turns)
    assert next(iter(ours)).tolist() == [7, 8, 7]


def test_workers_rest_while_their_batches_are_used(tmp_path):
    batches = iter(WorkerLoader(plain(Noting(100, tmp_path), num_workers=2), take_turns=True))
    for _ in range(16):
        next(batches)
        assert len(list(tmp_path.iterdir())) == 32
    time.sleep(0.1)
    assert len(list(tmp_path.iterdir())) == 32


@pytest.mark.parametrize(
    ('options', 'kind'),
    [
        (dict(num_workers=1), WorkerLoader),
        (dict(num_workers=0, persistent_workers=True), DataLoader),
        (dict(num_workers=1, persistent_workers=False), DataLoader),
    ],
)
def test_the_runner_keeps_workers_unless_told_not_to(options, kind):
    config = dict(dataset=[{'x': 1.0}], sampler=dict(type='DefaultSampler'), **options)
    loader = DarkpedRunner.build_dataloader(config)
    assert type(loader) is kind and list(loader) == [{'x': [1.0]}]
