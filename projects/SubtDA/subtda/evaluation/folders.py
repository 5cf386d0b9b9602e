"""Scoring saved detections against saved labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from darkped_core.errors import DarkpedError

from ..io.labels import Labels, read_labels
from ..io.scan_set import (
    SIMULATED_MARKER,
    layout,
    list_files,
    list_scans,
    read_calibration,
    read_split,
    split_file,
)
from .ap import Comparison


def compare_folders(
    truth: Path, detections: Path, split: str | None = None, extent: Sequence[float] | None = None
) -> tuple[Comparison, bool]:
    """Compare a folder of detections with the labels, and tell whether those are simulated.

    Args:
        truth: A data set, or a folder of label files.
        detections: It needs a file for every scan that is scored.
        split: The scans to score; by default, all.
        extent: Cuts truth and detections alike; see ``in_range``.
    """
    for folder in (truth, detections):
        if not folder.is_dir():
            raise DarkpedError(f'{folder} is not a folder. Give one that holds NAME.txt files.')
    root = truth.resolve().parent if truth.resolve().name in ('labels', 'label_2') else truth
    kitti, scans, labels = layout(root)
    labels = labels if labels.is_dir() and root == truth else truth
    known = list_files(labels, ('.txt',))
    if not known:
        raise DarkpedError(f'{truth} holds no labels. Give a data set, or a folder of NAME.txt.')
    if scans.is_dir() and scans != root:  # so that a scan without labels is reported
        known = list_scans(scans) | known
    listed = split_file(root.parent if root.name == 'training' else root, split)
    if split and not listed:
        raise DarkpedError(f"{root} has no split '{split}'. Leave it out, or give a list's path.")
    names = read_split(listed, known, labels) if listed else known

    def frames() -> Iterator[tuple[Labels, Labels]]:
        forms = set()
        for name in names:
            path = detections / f'{name}.txt'
            true, found = read_labels(labels / path.name), read_labels(path, scored=True)
            if kitti and (kitti / 'calib').is_dir() and (camera := read_calibration(kitti, name)):
                true = true if true.camera is None else camera.to_lidar(true)
                found = camera.as_seen(found) if found.camera is None else camera.to_lidar(found)
            forms |= {side.camera is None for side in (true, found) if len(side.boxes)}
            if len(forms) > 1:
                raise DarkpedError(
                    f"At {path}, boxes in KITTI's camera frame meet boxes in the LiDAR's. Write "
                    'both in one frame, or give as TRUTH a KITTI folder with its calib/.'
                )
            yield true, found

    return Comparison.of(frames(), extent), (root / SIMULATED_MARKER).exists()
