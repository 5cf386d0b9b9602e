"""SPMF's Tables 1 and 2. The paper counts parameters with 80-class heads; these have one class."""

title = 'Backbones'
rows = {
    'Hourglass-54': 'spmf/spmf_hourglass54.py',
    'SCSAB-Hourglass': 'spmf/spmf.py',
    'SCSAB-HourglassLite': 'spmf/spmf_lite.py',
}
parameters = 'detector'
