"""What is timed on: generated data and models, made on first use and kept in one folder."""

import json
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from darkped_core.files import atomic_folder

from ..bags import write_bag

SEED = 4242  # nothing was tuned on its places and people
# Each kind of scan, with the simulator's recipe and scale.
SCANS = {'16 beams': ('room', 1), '64 beams': ('mine', 0.34), 'road': ('road', 0.4)}


class Inputs:
    """The inputs under a folder."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).absolute()

    def _made(self, name: str, fill: Callable[[Path], object]) -> Path:
        if not (folder := self.root / name).exists():
            with atomic_folder(folder) as partial:
                fill(partial)
        return folder

    def data_set(self, kind: str) -> Path:
        """Return a labelled data set of one of ``SCANS``."""
        from subtda.simulation.data_sets import write_data_set

        recipe, scale = SCANS[kind]
        write_data_set(recipe, self.root / recipe, SEED, scale)
        return self.root / recipe

    def scans(self, kind: str) -> Iterator[np.ndarray]:
        """Yield its scans ``(N, 3)``."""
        from subtda.io.scan_set import ScanSet

        scans = ScanSet(self.data_set(kind))
        return map(scans.points, scans.files)

    def bag(self, kind: str, count: int) -> Path:
        """Return a ROS 2 bag that goes through them until it has so many."""
        topics = {'/points': islice(cycle(self.scans(kind)), count)}
        name = f'{SCANS[kind][0]}_{count}'
        return self._made(name, lambda folder: write_bag(folder / 'bag', topics)) / 'bag'

    def repeated(self, kind: str, count: int) -> Path:
        """Return a data set whose ``train`` has links to so many of them."""
        source = self.data_set(kind)

        def link(folder: Path) -> None:
            for part in ('points', 'labels'):
                (folder / part).mkdir()
                for k, file in zip(range(count), cycle(sorted((source / part).iterdir()))):
                    (folder / part / f'{k}{file.suffix}').hardlink_to(file)
            (folder / 'ImageSets').mkdir()
            (folder / 'ImageSets/train.txt').write_text('\n'.join(map(str, range(count))))

        return self._made(f'{source.name}_set_{count}', link)

    def scenes(self) -> Path:
        """Return the COCO file of 300 drawn streets."""
        from spmf.scenes import write_scenes

        write_scenes(self.root / 'scenes', seed=SEED)
        return self.root / 'scenes' / 'train.json'

    def images(self, size: tuple[int, int], count: int) -> Path:
        """Return a folder of dark, noisy JPEG files of this width and height."""
        import cv2

        from spmf.scenes import draw_scene

        def draw(folder: Path) -> None:
            rng = np.random.default_rng(SEED)
            for k in range(count):
                dark = cv2.resize(draw_scene(rng)[0], size) // 4
                noise = rng.integers(0, 8, dark.shape, np.uint8)
                cv2.imwrite(str(folder / f'{k:05d}.jpg'), dark + noise)

        return self._made(f'images_{size[0]}_{count}', draw)

    def model(self, config: str) -> Path:
        """Return a folder with a config's model. It is untrained, and so finds nobody."""
        import torch
        from mmengine.registry import MODELS, init_default_scope

        from darkped_core.engine.config import read_config, unfold
        from darkped_core.model_file import MODEL_FILE, ModelFile

        def save(folder: Path) -> None:
            stage = list(unfold(read_config(config)).values())[-1]
            init_default_scope(stage.default_scope)
            plain, model = stage.to_dict(), MODELS.build(stage.model)
            if hasattr(model, 'bbox_head'):
                model.bbox_head.conv_cls.bias.data.fill_(-5)  # or every anchor would score 0.5
            for part in model.modules():
                for _ in range(getattr(part, 'calibration_batches', 0)):
                    part(torch.randn(1, 3, 64, 64))
            file = ModelFile(plain['model'], plain['inference'], model.state_dict())
            file.save(folder / MODEL_FILE)

        return self._made(Path(config).stem, save)

    def scored_scans(self, count: int) -> list[Path]:
        """Return the folders of labels and of detections: 5 people and 20 boxes a scan."""
        from subtda.io.labels import write_labels

        def write(folder: Path) -> None:
            rng, rest = np.random.default_rng(SEED), np.tile([-1, 0.6, 0.6, 1.7, 0], (5, 1))
            for k in range(count):
                truth = np.hstack([rng.uniform(0, 20, (5, 2)), rest])
                write_labels(folder / 'truth' / f'{k}.txt', truth)
                found = np.tile(truth, (4, 1)) + rng.normal(0, 0.08, (20, 7))
                write_labels(folder / 'found' / f'{k}.txt', found, rng.random(20))

        folder = self._made(f'scored_scans_{count}', write)
        return [folder / 'truth', folder / 'found']

    def scored_images(self, count: int) -> list[Path]:
        """Return the same for images, as two COCO files."""

        def write(folder: Path) -> None:
            rng = np.random.default_rng(SEED)
            truth = rng.uniform([0, 0, 20, 50], [2000, 900, 60, 150], (count, 5, 4))
            found = abs(np.tile(truth, (1, 4, 1)) + rng.normal(0, 4, (count, 20, 4)))
            labelled, scored = (
                [
                    {'image_id': k, 'bbox': box, 'score': rng.random()}
                    for k in range(count)
                    for box in rows[k]
                ]
                for rows in (truth.tolist(), found.tolist())
            )
            names = [{'id': k, 'file_name': f'{k}.png'} for k in range(count)]
            labels = {'images': names, 'annotations': labelled}
            (folder / 'truth.json').write_text(json.dumps(labels))
            (folder / 'found.json').write_text(json.dumps(scored))

        folder = self._made(f'scored_images_{count}', write)
        return [folder / 'truth.json', folder / 'found.json']
