import subprocess
import sys

import pytest
from mmengine import MODELS, ConfigDict, init_default_scope

import spmf.plugin
import subtda.plugin  # noqa: F401
from benchmarks.speed import networks
from benchmarks.speed.timing import ROOT
from benchmarks.stock import stock_cornernet


def hourglasses():
    ours = networks.both_configs('Hourglass-54')[0]
    ours['detector']['backbone']['channels'] = [256, 16, 16, 24]
    return ours, stock_cornernet(ours)


@pytest.mark.parametrize('name', networks.NETWORKS)
def test_both_sides_of_a_comparison_have_the_same_layers(name):
    camera = name == 'Hourglass-54'
    init_default_scope(spmf.plugin.SCOPE if camera else 'mmdet3d')
    pair = hourglasses() if camera else networks.both_configs(name)
    ours, stock = (
        sorted(weight.numel() for weight in MODELS.build(ConfigDict(config)).parameters())
        for config in pair
    )
    assert ours == stock


@pytest.mark.slow
def test_the_speed_benchmark_runs_a_row_of_each_part(tmp_path):
    parts = 'networks:SECOND', 'epochs:Small PointPillars, self', 'detecting:LiDAR', 'commands:view'
    command = [sys.executable, '-m', 'benchmarks.speed', *parts, '--inputs', tmp_path]
    tables = subprocess.check_output(command, cwd=ROOT, text=True).split('\n\n')[1:]
    assert [len(table.splitlines()) - 2 for table in tables] == [2, 1, 2, 2]
