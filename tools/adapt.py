"""Make a detector for your site from its unlabelled scans."""

import argparse
from pathlib import Path

from darkped.inputs import add_mount_arguments, add_recording_arguments
from darkped.options import add_cfg_options, add_tensorboard, cfg_options, seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'scans', type=Path, help='a bag, a folder of scans, or a data set (its train split)'
    )
    parser.add_argument('--out', type=Path, required=True, help='the folder for the model')
    add_recording_arguments(parser)
    add_mount_arguments(parser)
    parser.add_argument('--model', default='builtin', help='the model to start from')
    parser.add_argument('--config', default='subt/adapt.py', help='the recipe')
    add_cfg_options(parser)
    add_tensorboard(parser)
    parser.add_argument('--seed', type=seed)
    parser.add_argument('--resume', action='store_true', help='continue the run in --out')


def run(args: argparse.Namespace) -> None:
    from subtda.io.recording import open_recording

    recording = open_recording(args.scans, args.split or 'train', args.topic)

    from darkped_core.model_file import MODEL_FILE
    from subtda.adaptation import PICTURE, adapt
    from subtda.site.floor import Leveller

    roll, pitch = args.tilt or (0.0, 0.0)
    given = Leveller(args.sensor_height, roll=roll, pitch=pitch)
    adapt(recording, args.out, args.model, given, args.config, cfg_options(args), args.resume)
    print(f'The model is {args.out / MODEL_FILE}, and {args.out / PICTURE} shows what it found.')
    print(f'Use it with: darkped detect {args.out} SCANS --out DIR')
