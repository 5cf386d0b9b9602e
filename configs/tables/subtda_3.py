"""SubtDA's Table 3, with two rows of our own at the end."""

title = 'PointPillars'
rows = {
    'Source Only': 'subt/pointpillars_source.py',
    'SN (weakly supervised)': 'subt/pointpillars_sn.py',
    'ST3D': 'subt/pointpillars_st3d.py',
    'ST3D++': 'subt/pointpillars_st3dpp.py',
    'ReDB': 'subt/pointpillars_redb.py',
    'SubtDA': 'subt/pointpillars_itsus.py',
    'Re-rendered': 'subt/pointpillars_rerender.py',
    'Oracle': 'subt/pointpillars_oracle.py',
}
picture = ['Source Only', 'ST3D++', 'SubtDA']
