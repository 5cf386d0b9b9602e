"""The mmengine data sets."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from numpy import ndarray

from darkped_core.engine.sampler import sample_randomness
from darkped_core.errors import DarkpedError
from darkped_core.files import data_path
from darkped_core.findings import Finding

from .checks import label_findings
from .io.frames import read_labelled
from .io.images import images_in, read_image, write_image
from .io.truth import ImageSet, corners
from .pictures import draw_boxes
from .transforms.pack import Results, write_picture

_HINT = (
    'docs/spmf.md describes the data folders, and DARKPED_DATA replaces `data`. `--data FILE` '
    'trains on your own COCO file. `darkped demo camera` needs no data.'
)


class _DecodedImages(BaseDataset):
    """Seeds each sample, and keeps decoded images in memory until ``cache_mb`` is full."""

    def __init__(self, cache_mb: int = 0, domain: str | None = None, **options: Any) -> None:
        self._room = cache_mb << 20
        self._cache: dict[Any, ndarray] = {}
        super().__init__(serialize_data=False, **options)

    def cached(self, key: Any, read: Callable[[], ndarray]) -> ndarray:
        if key in self._cache:
            return self._cache[key].copy()  # transforms may draw on it
        pixels = read()
        if pixels.nbytes <= self._room:
            self._cache[key], self._room = pixels.copy(), self._room - pixels.nbytes
        return pixels

    def load(self, index: int) -> Results:
        raise NotImplementedError

    @staticmethod
    def picture(inputs: Any, sample: Any, path: Path) -> None:
        """Draw the first sample of a training batch."""
        pixels, boxes = inputs[0].permute(1, 2, 0).numpy(), sample.gt_instances.bboxes.numpy()
        write_image(path, draw_boxes(pixels, boxes[:0], boxes[:0, 0], boxes))

    def prepare_data(self, index: int) -> Results:
        with sample_randomness(index):
            return self.pipeline({**self.load(index), 'sample_idx': int(index), 'dataset': self})


@DATASETS.register_module()
class PedestrianImages(_DecodedImages):
    """Images with COCO JSON or CityPersons' labels, read in place.

    A sample enters the pipeline loaded, with ``img``, ``gt_bboxes``, ``gt_bboxes_labels`` and
    ``gt_ignore_flags`` as MMDetection's transforms expect them. Images without people are kept.

    Args:
        ann_file: The labels.
        image_folder: By default, it is looked for beside them.
        min_visibility: In training, a person who is less visible becomes an ignore region.
        options: ``cache_mb``, ``domain``, and ``BaseDataset``'s, such as ``pipeline``.
    """

    METAINFO = {'classes': ('person',)}  # noqa: RUF012

    def __init__(
        self,
        ann_file: str,
        image_folder: str | None = None,
        min_visibility: float = 0.0,
        **options: Any,
    ) -> None:
        if not data_path(ann_file).is_file():
            raise DarkpedError(f'{data_path(ann_file)} does not exist.', _HINT)
        self.labels = ImageSet(
            data_path(ann_file), data_path(image_folder) if image_folder else None
        )
        self.min_visibility = min_visibility
        super().__init__(**options)

    def load_data_list(self) -> list[dict[str, Any]]:
        labels = self.labels
        people = sum(int((~image.ignored).sum()) for image in labels.images)
        kind = 'simulated images' if labels.simulated else 'images'
        print_log(f'{labels.path}: {people} people in {len(labels.images)} {kind}', 'current')
        if not people:
            raise DarkpedError(f'{labels.path} labels nobody. Check its annotations and classes.')
        return [{'truth': image} for image in labels.images]

    def quick_findings(self, config: Any) -> Iterator[tuple[Path, Finding]]:
        """Yield what a look at the labels shows."""
        return ((self.labels.path, finding) for finding in label_findings(self.labels))

    def full_init(self) -> None:
        if not self._fully_initialized:
            super().full_init()
            files = [self.labels.file(entry['truth']) for entry in self.data_list]
            if missing := [file for file in files if not file.is_file()]:
                raise DarkpedError(
                    f'{len(missing)} images of {self.labels.path} are missing, '
                    f'such as {missing[0]}.'
                )

    def load(self, index: int) -> Results:
        """Return a sample as it enters the pipeline."""
        truth = self.data_list[index]['truth']
        pixels = self.cached(truth.id, lambda: read_labelled(self.labels, truth))
        results = {
            'name': truth.name,
            'img_id': truth.id,
            'ori_shape': pixels.shape[:2],
            'simulated': self.labels.simulated,
            **({'truth': truth} if self.test_mode else {}),
        }
        ignored = truth.ignored | (truth.visibility < self.min_visibility)
        return write_picture(results, pixels, corners(truth.boxes), ignored)


@DATASETS.register_module()
class LowLightPairs(_DecodedImages):
    """Dark and bright photographs of the same scenes, laid out as LOL is.

    Args:
        data_root: It holds ``low/NAME`` and ``high/NAME``.
        options: ``cache_mb``, ``domain``, and ``BaseDataset``'s, such as ``pipeline``.
    """

    def __init__(self, data_root: str, **options: Any) -> None:
        self.root = data_path(data_root)
        super().__init__(**options)

    def load_data_list(self) -> list[dict[str, Any]]:
        dark, bright = (
            {path.relative_to(self.root / half) for path in images_in(self.root / half)}
            for half in ('low', 'high')
        )
        if not dark:
            raise DarkpedError(f'{self.root / "low"} holds no images.', _HINT)
        if dark != bright:
            raise DarkpedError(f'{self.root} has {min(dark ^ bright)} in only one of low and high.')
        return [{'name': name.as_posix()} for name in sorted(dark)]

    def _read(self, path: Path) -> ndarray:
        return self.cached(path, lambda: read_image(path))

    def load(self, index: int) -> Results:
        """Return a sample as it enters the pipeline."""
        name = self.data_list[index]['name']
        dark, bright = (self._read(self.root / half / name) for half in ('low', 'high'))
        if dark.shape != bright.shape:
            raise DarkpedError(f'{name} differs in size between low and high of {self.root}.')
        results = write_picture({'name': name}, dark, np.zeros((0, 4)), np.zeros(0, bool))
        return {**results, 'ori_shape': dark.shape[:2], 'pair': (dark, bright)}
