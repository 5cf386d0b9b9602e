"""Write a model as one ONNX file, from points or pixels to final boxes."""

import argparse
from pathlib import Path

from darkped.inputs import add_detector_arguments, open_detector
from darkped_core.errors import DarkpedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', help="a model file, a run's folder, or 'builtin' for LiDAR")
    parser.add_argument('--out', type=Path, required=True, help='FILE.onnx')
    parser.add_argument(
        '--image-size',
        type=int,
        nargs=2,
        default=(640, 480),
        metavar=('WIDTH', 'HEIGHT'),
        help="of a camera model's input; default: 640 480",
    )
    add_detector_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from darkped_core.model_file import ModelFile

    if args.out.suffix.lower() != '.onnx':
        raise DarkpedError(f'--out must end in .onnx, and {args.out} does not.')
    camera = args.model != 'builtin' and ModelFile.read(args.model).for_camera
    if camera:
        from spmf import export

        description = export.export(open_detector(args, camera), args.out, *args.image_size)
    else:
        from subtda.export import export as export_lidar

        description = export_lidar(open_detector(args, camera), args.out)
    print(f'Written to {args.out}\n{description}')
