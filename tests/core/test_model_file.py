import os

import pytest
import torch

from darkped_core.errors import DarkpedError
from darkped_core.model_file import ModelFile
from subtda.detector import ALLOWED_TYPES, BUILTIN


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_file_survives_saving_and_loading(tmp_path):
    file = ModelFile.read(BUILTIN)
    file.save(tmp_path / 'model.pth')
    again = ModelFile.read(tmp_path)
    assert (again.model, again.inference) == (file.model, file.inference)
    torch.testing.assert_close(dict(again.build(ALLOWED_TYPES).state_dict()), file.state_dict)


def test_pickled_code_is_not_run(tmp_path):
    torch.save(
        {'format': 'darkped-model', 'trap': Trap(tmp_path / 'sprung')}, tmp_path / 'model.pth'
    )
    with pytest.raises(DarkpedError, match='will not run'):
        ModelFile.read(tmp_path)
    assert not (tmp_path / 'sprung').exists()


def test_only_allowed_types_are_built_at_any_depth(tmp_path):
    file = ModelFile.read(BUILTIN)
    file.model['data_preprocessor'] = {'type': 'os.mkdir', 'path': str(tmp_path / 'sprung')}
    with pytest.raises(DarkpedError, match=r'os\.mkdir'):
        file.build(ALLOWED_TYPES)
    assert not (tmp_path / 'sprung').exists()


def test_paths_in_the_config_are_not_followed():
    file = ModelFile.read(BUILTIN)
    file.model['init_cfg'] = {'type': 'Pretrained', 'checkpoint': 'nowhere.pth'}
    assert file.build(ALLOWED_TYPES).init_cfg is None


def test_weights_that_do_not_fit_are_an_error():
    file = ModelFile.read(BUILTIN)
    file.model['widths'] = [16, 16, 16]
    with pytest.raises(DarkpedError, match='does not fit'):
        file.build(ALLOWED_TYPES)


def test_newer_and_truncated_files_are_refused(tmp_path):
    torch.save({'format': 'darkped-model', 'version': 2}, tmp_path / 'new.pth')
    with pytest.raises(DarkpedError, match='version 2'):
        ModelFile.read(tmp_path / 'new.pth')
    (tmp_path / 'cut.pth').write_bytes(BUILTIN.read_bytes()[:5000])
    with pytest.raises(DarkpedError, match=r'cut\.pth is cut short'):
        ModelFile.read(tmp_path / 'cut.pth')
