from pathlib import Path

import pytest

from subtda.simulation.data_sets import write_data_set

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('DARKPED_CACHE', str(tmp_path_factory.mktemp('cache')))
        patch.delenv('DARKPED_DATA', raising=False)
        yield


@pytest.fixture(scope='session')
def shared():
    folder = ROOT.parent / 'shared' / 'data'
    if not folder.is_dir():
        pytest.skip('the real data, which may not be redistributed, is not at ../shared/data')
    return folder


@pytest.fixture(scope='session')
def simulated(tmp_path_factory):
    """Small simulated data sets, where the configs look for them. Tests must not change them."""
    folder = tmp_path_factory.mktemp('data')
    write_data_set('road', folder / 'kitti', scale=0.04)
    write_data_set('mine', folder / 'edgar', scale=0.04)
    write_data_set('anywhere', folder / 'anywhere', scale=0.003)
    # Seven scans: they divide evenly among neither ranks nor batches.
    for split, start in (('train', 0), ('val', 18)):
        names = ''.join(f'{k:06d}\n' for k in range(start, start + 7))
        (folder / 'edgar' / 'ImageSets' / f'{split}.txt').write_text(names)
    return folder


@pytest.fixture
def data(simulated, monkeypatch):
    monkeypatch.setenv('DARKPED_DATA', str(simulated))
    return simulated


@pytest.fixture(params=['cpu', 'cuda'])
def device(request):
    import torch

    if request.param == 'cuda' and not torch.cuda.is_available():
        pytest.skip('no GPU')
    return request.param


@pytest.fixture
def fp32(monkeypatch):
    monkeypatch.setenv('DARKPED_PRECISION', 'fp32')


@pytest.fixture
def darkped(capsys):
    """Run the command in this process, and return its status, output and error output."""
    from darkped.cli import main

    def run(*words):
        status = main([str(word) for word in words])
        return (status, *capsys.readouterr())

    return run
