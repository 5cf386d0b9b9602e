"""A data set on disk, read in place: OpenPCDet's custom layout, KITTI's, or a folder of scans."""

import re
from pathlib import Path

from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import PathLike, read_text

from .formats import READERS, TEXT_SUFFIXES
from .kitti import Calibration
from .labels import Labels, read_labels
from .points import read_points

SIMULATED_MARKER = 'simulated.json'
NO_DATA_HINT = (
    'A data set is either points/NAME.bin with labels/NAME.txt and ImageSets/SPLIT.txt, or '
    "KITTI's training/{velodyne,label_2,calib}. Set DARKPED_DATA to the folder to use in place "
    'of data/. With no data at hand, `darkped simulate` generates some, and `darkped demo lidar` '
    'runs the whole job on generated data in minutes.'
)


def scans_word(simulated: bool) -> str:
    """Return what logs and tables call scans, so that simulated ones are always marked."""
    return 'simulated scans' if simulated else 'scans'


def _natural_order(name: str) -> list[float | str]:
    # scan_2 before scan_10, and time stamps by value: self-training relies on the order.
    parts = re.split(r'(\d+(?:\.\d+)?)', name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def list_files(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Map the name of each such file in a folder to its path, in natural order."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=lambda path: (_natural_order(path.stem), path.name)):
        if path.suffix.lower() in suffixes and not path.name.startswith('.'):
            if path.stem in files:
                raise DarkpedError(f'{files[path.stem]} and {path} share a name. Move one away.')
            files[path.stem] = path
    return files


def list_scans(folder: Path) -> dict[str, Path]:
    """Do so for scans. Text files count only where there are no others: else they are notes."""
    binary = tuple(READERS.keys() - TEXT_SUFFIXES)
    return list_files(folder, binary) or list_files(folder, TEXT_SUFFIXES)


def read_split(path: Path, known: dict[str, Path], folder: Path) -> list[str]:
    """Read a list of names, one a line, with or without folder and suffix, below any header."""
    names: list[str] = []
    unpadded = {name.lstrip('0'): name for name in known if name.isdigit()}
    rows = [line.partition('#')[0].strip(' \t,;"\xa0') for line in read_text(path).splitlines()]
    for row in filter(None, rows):
        file = Path(row.replace('\\', '/'))
        # A spreadsheet drops the zeros in front of a number.
        forms = (file.name, file.stem, unpadded.get(row.lstrip('0')))
        name = next((form for form in forms if form in known), None)
        if name is not None:
            names.append(name)
        elif names or (re.search(r'\d', row) and ' ' not in row):
            raise DarkpedError(
                f"{path} lists '{row[:80]}', which is not in {folder}. Add it or delete the line."
            )
    if not names:
        raise DarkpedError(f'{path} lists nothing that is in {folder}. Write one name a line.')
    return list(dict.fromkeys(names))


class ScanSet:
    """The scans and labels of one split.

    Args:
        root: The data set's folder.
        split: A list in ``ImageSets``, or the path of one. A data set without lists is used whole.

    Attributes:
        files: Each scan's file, by name.
        label_folder: It need not exist.
        simulated: Whether ``darkped simulate`` made the data.
    """

    def __init__(self, root: PathLike, split: str | None = None) -> None:
        self.root = Path(root)
        if not self.root.is_dir():
            raise DarkpedError(f'There is no data set at {self.root}.', hint=NO_DATA_HINT)
        self._kitti, folder, self.label_folder = layout(self.root)
        self.is_kitti = self._kitti is not None
        files = list_scans(folder) if folder.is_dir() else {}
        if not files:
            raise DarkpedError(f'{folder} holds no scans ({", ".join(READERS)}).', NO_DATA_HINT)
        self.split_file = split_file(self.root, split)
        names = read_split(self.split_file, files, folder) if self.split_file else files
        self.files = {name: files[name] for name in names}
        self.simulated = (self.root / SIMULATED_MARKER).exists()

    def calibration(self, name: str) -> Calibration | None:
        """Return the frame's camera, if the layout is KITTI's."""
        return read_calibration(self._kitti, name)

    def companions(self, name: str) -> list[Path]:
        """Return the other files that a scan's points and labels depend on; some may not exist."""
        camera = _camera_files(self._kitti, name) if self._kitti else ()
        return [self.label_folder / f'{name}.txt', *camera]

    def points(self, name: str, intensity: bool = False) -> ndarray:
        """Return what ``read_points`` does; of KITTI's scans, what the camera sees."""
        points, camera = read_points(self.files[name], intensity), self.calibration(name)
        return points if camera is None else points[camera.sees(points[:, :3])]

    def labels(self, name: str) -> Labels:
        """Return the boxes of all classes in the sensor's frame."""
        path, camera = self.label_folder / f'{name}.txt', self.calibration(name)
        labels = read_labels(path)
        if labels.camera is None:
            return labels
        if camera is None:
            raise DarkpedError(
                f"{path} is in KITTI's camera frame, but {self.root} has no calibration. Use "
                "KITTI's layout, or write the boxes as 'x y z dx dy dz yaw Pedestrian'."
            )
        return camera.to_lidar(labels)


def layout(root: Path) -> tuple[Path | None, Path, Path]:
    """Return the folders of KITTI's parts (if the layout is KITTI's), of scans and of labels."""
    for folder in (root / 'training', root):
        if (folder / 'velodyne').is_dir() or (folder / 'label_2').is_dir():
            return folder, folder / 'velodyne', folder / 'label_2'
    return None, root / 'points' if (root / 'points').is_dir() else root, root / 'labels'


def read_calibration(kitti: Path | None, name: str) -> Calibration | None:
    """Read a frame's calibration from the folder of KITTI's parts, if there is such a folder."""
    return None if kitti is None else Calibration.read(*_camera_files(kitti, name))


def _camera_files(kitti: Path, name: str) -> tuple[Path, Path]:
    return kitti / 'calib' / f'{name}.txt', kitti / 'image_2' / f'{name}.png'


def split_file(root: Path, split: str | None) -> Path | None:
    """Find the list of a split, or ``None`` if the whole data set is meant."""
    if split is None:
        return None
    if Path(split).suffix and Path(split).is_file():
        return Path(split)
    lists = list_files(root / 'ImageSets', ('.txt',)) if (root / 'ImageSets').is_dir() else {}
    if not lists and split in ('train', 'val'):
        return None
    for name, path in lists.items():
        if name.lower() == split.lower():
            return path
    raise DarkpedError(
        f"{root / 'ImageSets'} has no split '{split}'; it has {', '.join(lists) or 'none'}."
    )
