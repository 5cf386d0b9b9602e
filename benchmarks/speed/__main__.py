"""Time every feature through the interfaces that users call, on the GPU if there is one."""

import argparse
import os
import platform
import sys
from pathlib import Path

from darkped_core.console import table

from . import commands, detecting, epochs, networks
from .inputs import Inputs

PARTS = {'networks': networks, 'epochs': epochs, 'detecting': detecting, 'commands': commands}
# Both sides then use what a laptop has: oneDNN, PyTorch's own kernels and MKL each have a switch.
_AVX2 = {
    'ONEDNN_MAX_CPU_ISA': 'AVX2',
    'ATEN_CPU_CAPABILITY': 'avx2',
    'MKL_ENABLE_INSTRUCTIONS': 'AVX2',
}


def main() -> None:
    parser = argparse.ArgumentParser('python -m benchmarks.speed', description=__doc__)
    parser.add_argument(
        'parts',
        nargs='*',
        metavar='PART[:ROW]',
        help=f'of {", ".join(PARTS)}, and how a row of it starts; by default all',
    )
    parser.add_argument('--classic', metavar='PYTHON', help='of the classic stack, to run beside')
    parser.add_argument('--scan', type=Path, help='a KITTI .bin for `networks`; default: simulated')
    parser.add_argument('--models', type=Path, nargs='+', default=[], help='more for `detecting`')
    parser.add_argument('--no-bf16', action='store_true', help='as a CPU with AVX2 alone')
    parser.add_argument('--inputs', default='work_dirs/speed', help='where generated data is kept')
    args = parser.parse_args()
    chosen = [part.partition(':')[::2] for part in args.parts or PARTS]
    if not {name for name, _ in chosen} <= PARTS.keys():
        parser.error(f'the parts are {", ".join(PARTS)}')
    os.environ.update(_AVX2 if args.no_bf16 else {})

    import torch

    gpu = f', {torch.cuda.get_device_name()}' if torch.cuda.is_available() else ''
    print(f'{torch.get_num_threads()} {platform.machine()} cores{gpu}, torch {torch.__version__}')
    inputs = Inputs(args.inputs)
    for name, only in chosen:
        given: list[object] = [inputs, args.models] if name == 'detecting' else [inputs]
        if name == 'networks':
            scan = args.scan or min((inputs.data_set('road') / 'points').iterdir())
            given = [scan.absolute(), args.classic]
        rows = []
        for row in PARTS[name].rows(*given, only):
            print(*(c if isinstance(c, str) else f'{c:.2f}' for c in row), file=sys.stderr)
            rows.append(row)
        print(f'\n{table(PARTS[name].HEADER, rows)}', flush=True)


if __name__ == '__main__':
    main()
