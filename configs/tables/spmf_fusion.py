"""What fusion and SCSAB add."""

title = 'Fusion and blocks'
rows = {
    'SPMF': 'spmf/spmf.py',
    'Fusion by a second pass': 'spmf/spmf_second_pass.py',
    'No fusion': 'spmf/spmf_no_fusion.py',
    'Residual blocks': 'spmf/spmf_hourglass54.py',
}
