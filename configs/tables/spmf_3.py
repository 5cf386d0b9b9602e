"""SPMF's Table 3 and Figure 5."""

title = 'End to end'
rows = {
    'CSP': 'spmf/csp.py',
    'ALFNet': 'spmf/alfnet.py',
    'CenterNet': 'spmf/centernet.py',
    'CornerNet': 'spmf/cornernet.py',
    'CornerNet-Saccade': 'spmf/cornernet_saccade.py',
    'SPMF': 'spmf/spmf.py',
    'SPMF-Lite': 'spmf/spmf_lite.py',
}
picture = list(rows)
