"""SubtDA's Table 2 and Figure 3, with two rows of our own at the end."""

title = 'SECOND-IoU'
rows = {
    'Source Only': 'subt/second_source.py',
    'SN (weakly supervised)': 'subt/second_sn.py',
    'ST3D': 'subt/second_st3d.py',
    'ST3D++': 'subt/second_st3dpp.py',
    'ReDB': 'subt/second_redb.py',
    'SubtDA': 'subt/second_itsus.py',
    'Re-rendered': 'subt/second_rerender.py',
    'Oracle': 'subt/second_oracle.py',
}
picture = ['Source Only', 'ST3D++', 'SubtDA']
