import csv
import json
import statistics

from darkped_core.compat.config_paths import packaged_configs
from darkped_core.engine.config import read_config
from tests.helpers import EAGER, TINY, flags


def test_a_table_shares_pretraining_skips_what_is_finished_and_gives_the_spread(
    data, darkped, tmp_path
):
    options = {**TINY, **EAGER, 'stages.pretrain.train_dataloader.sampler.epoch_size': 120}
    options['domains.target.data_root'] = 'data/kitti'
    words = [
        'table',
        'tables/subtda_4_pointpillars.py',
        '--small',
        '--out',
        tmp_path,
        *flags(options),
    ]
    words += ['--rows', 'SubtDA', 'δ = 50', '--seeds', 2, '--repeat', 'SubtDA']
    status, out, _ = darkped(*words)
    assert status == 0 and 'simulated data' in out
    models = {path: path.stat().st_mtime_ns for path in tmp_path.glob('stages/*/model.pth')}
    assert len(models) == 2 + 3  # a pre-training for each seed

    rows = list(csv.DictReader((tmp_path / 'subtda_4_pointpillars.csv').open(encoding='utf-8')))
    row = next(row for row in rows if (row['row'], row['metric']) == ('SubtDA', 'AP/centre@0.5m'))
    saved = [
        next((tmp_path / model).parent.glob('tests/*/metrics.json'))
        for model in row['models'].split()
    ]
    values = [json.loads(path.read_text())['AP/centre@0.5m'] for path in saved]
    assert (
        f'{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}' in out and max(values) > 0
    )
    assert {path.name for path in tmp_path.glob('*.png')} == {
        'subtda_4_pointpillars.png',
        'subtda_4_pointpillars_sweep.png',
    }

    assert darkped(*words)[1].endswith(out[out.index('# Ablations') :])
    assert models == {path: path.stat().st_mtime_ns for path in models}


def test_camera_configs_on_two_test_sets_and_a_name_that_stays_text(images, darkped, tmp_path):
    configs = 'spmf/cornernet_small.py', 'spmf/cornernet_cascade_small.py'
    tests = '--test', 'dark', '--test', '=day', 'domains.test_light.prob=0'
    status, out, _ = darkped('table', *configs, '--out', tmp_path, *tests, *flags(TINY))
    assert status == 0 and '## dark' in out and '## =day' in out and '(100 to 100)' in out
    assert len(list(tmp_path.glob('stages/*/epoch_1.pth'))) == 3  # the detector is trained once
    assert ",'=day," in (tmp_path / 'table.csv').read_text(encoding='utf-8')
    assert (tmp_path / 'table.png').exists()


def test_an_option_that_suits_no_row_is_refused(darkped, tmp_path):
    status, _, error = darkped(
        'table', 'tables/subtda_3.py', '--out', tmp_path, '--cfg-options', 'domains.traget.split=a'
    )
    assert status == 2 and "domain='traget'" in error


def test_every_table_names_configs_that_exist_in_both_sizes():
    rows = [
        name
        for table in packaged_configs().glob('tables/*.py')
        for name in read_config(table).rows.values()
    ]
    missing = [
        n
        for row in rows
        for n in (row, row.replace('.py', '_small.py'))
        if not (packaged_configs() / n).exists()
    ]
    assert len(rows) > 30 and not missing


def test_a_dict_or_an_open_bracket_in_an_option_is_one_message(darkped):
    for value in ("{'a':(1,2),'b':3}", '[1,2'):
        status, _, error = darkped('train', 'spmf/spmf.py', '--cfg-options', f'model={value}')
        assert status == 2 and 'KEY.ENTRY=VALUE' in error
