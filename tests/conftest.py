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


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    """Generated images where the small camera configs look for them. Tests must not change them."""
    import cv2

    from spmf.scenes import write_scenes

    folder = tmp_path_factory.mktemp('scenes')
    write_scenes(folder / 'people', train=12, val=3)
    for split in ('train', 'eval'):
        for half, factor in (('low', 0.2), ('high', 1)):
            (folder / 'lol' / split / half).mkdir(parents=True)
            for path in sorted((folder / 'people' / 'images').iterdir())[:3]:
                pixels = cv2.convertScaleAbs(cv2.imread(str(path)), alpha=factor)
                cv2.imwrite(str(folder / 'lol' / split / half / path.name), pixels)
    return folder


@pytest.fixture
def images(scenes, monkeypatch):
    monkeypatch.setenv('DARKPED_DATA', str(scenes))
    return scenes / 'people'


@pytest.fixture(scope='session')
def camera_run(scenes, tmp_path_factory):
    """The folder of SPMF's whole schedule at a tiny size, whose model reports all that it sees."""
    from tests.helpers import TINY_SPMF, train

    folder = tmp_path_factory.mktemp('camera_run')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('DARKPED_DATA', str(scenes))
        train('spmf/spmf_small.py', folder, TINY_SPMF)
    return folder


@pytest.fixture(scope='session')
def public_weights():
    """Return a function that skips the test unless a model of the Hub can be had."""
    from darkped_core.errors import DarkpedError
    from spmf.models.hub import read_public

    def need(name):
        try:
            read_public(name)
        except DarkpedError as error:
            pytest.skip(str(error))

    return need
