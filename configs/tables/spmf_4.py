"""SPMF's Table 4 and Figure 7."""

title = 'In cascade'
rows = {
    'RetinexNet + CSP': 'spmf/csp_cascade.py',
    'RetinexNet + ALFNet': 'spmf/alfnet_cascade.py',
    'RetinexNet + CenterNet': 'spmf/centernet_cascade.py',
    'RetinexNet + CornerNet': 'spmf/cornernet_cascade.py',
    'RetinexNet + CornerNet-Saccade': 'spmf/cornernet_saccade_cascade.py',
    'SPMF': 'spmf/spmf.py',
    'SPMF-Lite': 'spmf/spmf_lite.py',
}
picture = list(rows)
