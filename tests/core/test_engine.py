import numpy as np
import pytest
import torch
from mmengine import Config

from darkped_core.engine.config import unfold
from darkped_core.engine.muon import MuonAdamW, orthogonalised
from darkped_core.engine.runner import DarkpedRunner
from darkped_core.engine.sampler import SeededSampler, sample_randomness, sample_rng
from darkped_core.engine.schedule import AdamOneCycle
from darkped_core.errors import DarkpedError
from darkped_core.files import atomic, data_path


def test_stages_layer_their_changes_and_the_options():
    config = Config(dict(a=dict(x=1, y=1, z=1), stages=dict(one={}, two=dict(a=dict(x=2, y=2)))))
    stages = unfold(config, {'a.y': 3, 'stages.one.a.y': 4})
    assert [stage.a for stage in stages.values()] == [dict(x=1, y=4, z=1), dict(x=2, y=3, z=1)]
    with pytest.raises(DarkpedError, match='one, two'):
        unfold(config, {'stages.three.a': 1})


def test_a_domain_reaches_every_dict_that_names_it():
    config = Config(
        dict(
            a=dict(domain='s', root=1, steps=[dict(bank=dict(domain='s', root=1))]),
            b=dict(domain='t', root=1),
        )
    )
    (stage,) = unfold(config, {'domains.s.root': 2}).values()
    assert (stage.a.root, stage.a.steps[0].bank.root, stage.b.root) == (2, 2, 1)
    with pytest.raises(DarkpedError, match='sorce'):
        unfold(config, {'domains.sorce.root': 2})


def draws(sampler):
    values = []
    for ticket in sampler:
        with sample_randomness(ticket):
            values.append((int(ticket), sample_rng().random()))
    return values


def test_a_samples_randomness_comes_from_seed_epoch_and_index():
    shuffled, ordered = (SeededSampler(range(5), seed=1, shuffle=s) for s in (True, False))
    assert sorted(draws(shuffled)) == draws(ordered)
    before = draws(ordered)
    ordered.set_epoch(1)
    others = (
        draws(ordered)
        + draws(SeededSampler(range(5), seed=2))
        + draws(SeededSampler(range(5), seed=1, stream=1))
    )
    assert len(set(before + others)) == 20


def test_a_fixed_epoch_repeats_samples_evenly_with_new_randomness():
    values = draws(SeededSampler(range(5), seed=0, epoch_size=12))
    assert sorted(np.bincount([index for index, _ in values])) == [2, 2, 2, 3, 3]
    assert len(set(values)) == 12


def test_one_cycle_is_torchs():
    ours, torchs = (torch.optim.AdamW([torch.zeros(1, requires_grad=True)]) for _ in range(2))
    options = dict(total_steps=20, pct_start=0.4, div_factor=10)
    schedules = (
        AdamOneCycle(ours, eta_max=0.003, by_epoch=False, **options),
        torch.optim.lr_scheduler.OneCycleLR(torchs, 0.003, **options),
    )
    for _ in range(19):
        mine, theirs = ours.param_groups[0], torchs.param_groups[0]
        assert (mine['lr'], mine['betas'][0]) == pytest.approx((theirs['lr'], theirs['betas'][0]))
        for stepped in (ours, torchs, *schedules):
            stepped.step()


def test_muon_evens_out_singular_values_and_fits_a_linear_map():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalised(torch.randn(1, 64, 16) * torch.logspace(-1, 0, 16))
    )
    assert 0.6 < values.min() < values.max() < 1.3
    layer, x = torch.nn.Linear(16, 16), torch.randn(64, 16)
    optimiser = MuonAdamW(layer.parameters(), lr=0.03)
    for _ in range(150):
        optimiser.zero_grad()
        loss = (layer(x) - x - 1).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.01


def test_runners_made_in_the_same_second_keep_their_own_logs(tmp_path, monkeypatch):
    monkeypatch.setattr('time.strftime', lambda *args: 'one_second')
    for name in 'ab':
        DarkpedRunner(torch.nn.Identity(), str(tmp_path / name)).logger.info(f'from {name}')
    assert 'from b' in (tmp_path / 'b' / 'one_second' / 'one_second.log').read_text()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / 'a.txt').write_text('old')
    with pytest.raises(OSError, match='full'), atomic(tmp_path / 'a.txt') as partial:
        partial.write_text('half')
        raise OSError('full')
    assert [path.read_text() for path in tmp_path.iterdir()] == ['old']


def test_darkped_data_replaces_only_a_leading_data(monkeypatch):
    monkeypatch.setenv('DARKPED_DATA', '/sets')
    assert [str(data_path(p)) for p in ('data/kitti', 'database/x', '/a/data/x')] == [
        '/sets/kitti',
        'database/x',
        '/a/data/x',
    ]


@pytest.mark.parametrize('steps', [1, 2, 10, 20])
@pytest.mark.parametrize('rise', [0.05, 0.1, 0.4])
def test_one_cycle_suits_a_run_of_any_length(steps, rise):
    optimiser = torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
    schedule = AdamOneCycle(optimiser, eta_max=1, pct_start=rise, end=steps, by_epoch=False)
    for _ in range(steps):
        assert 0 < optimiser.param_groups[0]['lr'] <= 1
        optimiser.step()
        schedule.step()
