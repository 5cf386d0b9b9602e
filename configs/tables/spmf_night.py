"""What each part of the night recipe adds."""

title = 'The night recipe'
rows = {
    'Daylight alone': 'spmf/spmf_night_daylight.py',
    'Realistic darkening': 'spmf/spmf_night_unlit.py',
    'With classic Retinex: the recipe': 'spmf/spmf_night.py',
    'With RetinexNet': 'spmf/spmf_night_retinexnet.py',
    'With RetinexNet and the switch': 'spmf/spmf_night_switch.py',
    'With RetinexNet and fusion': 'spmf/spmf_night_fusion.py',
}
