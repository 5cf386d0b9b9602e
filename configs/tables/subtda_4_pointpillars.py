"""SubtDA's Table 4 and Figure 4, with PointPillars."""

title = 'Ablations with PointPillars'
rows = {
    'Without ITSUS and PLCLM': 'subt/pointpillars_neither.py',
    'Without ITSUS': 'subt/pointpillars_no_itsus.py',
    'Without PLCLM': 'subt/pointpillars_no_plclm.py',
    'SubtDA': 'subt/pointpillars_itsus.py',
    'δ = 50': 'subt/pointpillars_delta50.py',
    'δ = 150': 'subt/pointpillars_delta150.py',
}
sweep = dict(label='δ', metric='AP/3D@0.5', x={'δ = 50': 50, 'SubtDA': 100, 'δ = 150': 150})
