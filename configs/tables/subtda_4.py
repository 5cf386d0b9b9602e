"""SubtDA's Table 4 and Figure 4."""

title = 'Ablations with SECOND-IoU'
rows = {
    'Without ITSUS and PLCLM': 'subt/second_neither.py',
    'Without ITSUS': 'subt/second_no_itsus.py',
    'Without PLCLM': 'subt/second_no_plclm.py',
    'SubtDA': 'subt/second_itsus.py',
    'δ = 50': 'subt/second_delta50.py',
    'δ = 150': 'subt/second_delta150.py',
}
sweep = dict(label='δ', metric='AP/3D@0.5', x={'δ = 50': 50, 'SubtDA': 100, 'δ = 150': 150})
