"""The mmengine data set."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from numpy import ndarray

from darkped_core.engine.sampler import sample_randomness
from darkped_core.errors import DarkpedError
from darkped_core.findings import Finding

from ..annotations import Annotations, State
from ..checks import quick_findings
from ..io.scan_set import scans_word
from ..site.floor import Floor
from ..transforms.scene import Results, centre_boxes, write_scene
from .levelled import Roots, open_sets


@DATASETS.register_module()
class EdgarDataset(BaseDataset):
    """Scans in the custom layout or in KITTI's, read in place. It serves any source or target.

    A sample enters the pipeline loaded and levelled, with ``points``, ``gt_bboxes_3d`` and
    ``gt_labels_3d`` as MMDetection3D's transforms expect them. Scans without people are kept.

    Args:
        data_root: A folder, or a list of them to mix; see ``open_sets``.
        split: A list in ``ImageSets``. A folder without lists is used whole.
        labelled: If false, no label file is ever opened, and the labels are the pseudo labels
            that ``SelfTrainingLoop`` sends.
        sensor_height: In metres; by default it is estimated for each folder.
        leveller: The arguments of a ``Leveller``, to level each scan on its own.
        intensity: Give the points a fourth field from 0 to 1, which imported weights need.
        domain: Marks this dict for the config's ``domains`` entry.
        options: ``pipeline``, ``test_mode``, ``indices`` and the rest of ``BaseDataset``'s.
    """

    METAINFO = {'classes': ('Pedestrian',)}  # noqa: RUF012

    def __init__(
        self,
        data_root: Roots,
        split: str | None = None,
        labelled: bool = True,
        sensor_height: float | None = None,
        leveller: Mapping[str, Any] | None = None,
        intensity: bool = False,
        domain: str | None = None,
        **options: Any,
    ) -> None:
        self.sets = open_sets(
            data_root,
            split=split,
            sensor_height=sensor_height,
            leveller=leveller,
            intensity=intensity,
        )
        self.labelled = labelled
        super().__init__(serialize_data=False, **options)

    def load_data_list(self) -> list[dict[str, Any]]:
        for scans in self.sets:
            kind = scans_word(scans.simulated)
            listed = scans.split_file.stem if scans.split_file else 'no split, so all'
            floor = '' if scans.per_scan else f', sensor height {scans.sensor_height} m'
            print_log(f'{scans.root}: {len(scans.files)} {kind} ({listed}){floor}', 'current')
            if self.labelled and not scans.label_folder.is_dir():
                remedy = (
                    'set test_dataloader, test_cfg and test_evaluator to None'
                    if self.test_mode
                    else 'use `darkped adapt`'
                )
                raise DarkpedError(f'{scans.label_folder} is missing. Without labels, {remedy}.')
        entries: list[dict[str, Any]] = [
            {'set': k, 'name': n} for k, scans in enumerate(self.sets) for n in scans.files
        ]
        if self.labelled:
            # Read now, so that a bad file is named before training, and not hours into it.
            for entry in entries:
                entry['truth'] = self.sets[entry['set']].labels(entry['name'])
            if not any(entry['truth'].people.any() for entry in entries):
                classes = {name for entry in entries for name in entry['truth'].classes.tolist()}
                raise DarkpedError(
                    f'{self.sets[0].label_folder} labels no pedestrian in this split (its classes: '
                    f"{', '.join(sorted(classes)) or 'none'}). Name the class 'Pedestrian'."
                )
        return entries

    def quick_findings(self, config: Mapping[str, Any]) -> Iterator[tuple[Path, Finding]]:
        """Yield what a look at the labels and a few scans shows, for the stage of this config."""
        x0, y0, _, x1, y1, _ = config['model'].get(
            'point_cloud_range', [-np.inf] * 3 + [np.inf] * 3
        )
        for scans in self.sets if self.labelled else ():
            for finding in quick_findings(scans, (x0, y0, x1, y1)):
                yield scans.root, finding

    @staticmethod
    def picture(inputs: Mapping[str, Any], sample: Any, path: Path) -> None:
        """Draw the first sample of a training batch."""
        from ..viewing import draw, levelled_panel

        own = sample.gt_instances_3d
        labels = Annotations.of(centre_boxes(own.bboxes_3d), own.scores_3d, own.states_3d)
        draw(
            iter([levelled_panel(sample.name, inputs['points'][0].numpy(), labels)]),
            path,
            'A sample',
        )

    def levelled(self, index: int) -> tuple[ndarray, Floor]:
        """Return a scan's points ``(N, 3)`` in the levelled frame, and its floor."""
        entry = self.data_list[index]
        return self.sets[entry['set']].levelled(entry['name'])

    def load(self, index: int) -> Results:
        """Return a sample as it enters the pipeline; a ``Ticket`` brings its pseudo labels."""
        results = {**self.data_list[index], 'sample_idx': int(index)}
        scans = self.sets[results.pop('set')]
        points, floor = self.levelled(index)
        results.update(floor=floor, scan_set=scans, simulated=scans.simulated)
        results.update(epoch=getattr(index, 'epoch', 0), injection=getattr(index, 'extra', None))
        labels = getattr(index, 'labels', None) or Annotations.of()
        if self.test_mode:
            results['camera'] = scans.calibration(results['name'])
        elif self.labelled:
            truth = results.pop('truth')
            boxes, people = floor.level_boxes(truth.boxes), truth.people | truth.neutral
            states = np.where(truth.neutral, State.IGNORED, State.LABEL)
            labels = Annotations.of(boxes, states=states)[people]
            results['other_boxes'] = boxes[~people]
        return write_scene(results, points, labels)

    def prepare_data(self, index: int) -> Results:
        with sample_randomness(index):
            return self.pipeline(self.load(index))
