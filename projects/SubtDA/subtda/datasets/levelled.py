"""Data sets whose scans are brought to one floor height, so that they can be mixed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from darkped_core.errors import DarkpedError
from darkped_core.files import data_path

from ..io.scan_set import ScanSet
from ..simulation.sensors import Sensor
from ..site.beams import estimate_sensor
from ..site.floor import Floor, Leveller

Roots = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
_SCANS_FOR_HEIGHT = 15


class LevelledSet(ScanSet):
    """A ``ScanSet`` that knows where its floor is.

    Args:
        root: ``DARKPED_DATA`` replaces a leading ``data``.
        split: As for ``ScanSet``.
        sensor_height: In metres; by default it is estimated. Scans are shifted by it.
        leveller: The arguments of a ``Leveller``, to level each scan on its own instead.
        intensity: Levelled points get it as a fourth field.
    """

    def __init__(
        self,
        root: str,
        split: str | None = None,
        sensor_height: float | None = None,
        leveller: Mapping[str, Any] | None = None,
        intensity: bool = False,
    ) -> None:
        super().__init__(data_path(root), split)
        self.per_scan, self.intensity = leveller is not None, intensity
        self.leveller = Leveller(**{'height': sensor_height, **(leveller or {})})
        self._floors: dict[str, Floor] = {}
        self._sensors: dict[str, Sensor] = {}

    @cached_property
    def sensor_height(self) -> float:
        """The height given, or the median over scans spread through the split."""
        if self.leveller.height is not None:
            return self.leveller.height
        names = list(self.files)[:: -(-len(self.files) // _SCANS_FOR_HEIGHT)]
        floors = [self.leveller(self.points(name)) for name in names]
        heights = [floor.height for floor in floors if floor.seen]
        if not heights:
            raise DarkpedError(
                f'No floor was found in the scans of {self.root}. They must be in metres, around '
                "the sensor, with z up; if they are, give the data set's sensor_height."
            )
        return round(float(np.median(heights)), 2)

    def levelled(self, name: str) -> tuple[ndarray, Floor]:
        """Return a scan's points ``(N, 3)`` in the levelled frame, and its floor."""
        points = self.points(name, self.intensity)
        if name not in self._floors:
            floor = (
                self.leveller(points[:, :3]) if self.per_scan else Floor.flat(self.sensor_height)
            )
            self._floors[name] = floor
        return self._floors[name].level(points), self._floors[name]

    def sensor(self, name: str) -> Sensor:
        """Return the beam pattern and noise that a scan with some points shows."""
        if name not in self._sensors:
            self._sensors[name] = estimate_sensor([self.points(name)])
        return self._sensors[name]


def open_sets(data_root: Roots, domain: str | None = None, **settings: Any) -> list[LevelledSet]:
    """Open one data set or several.

    Args:
        data_root: A folder or a list of them. A dict, such as
            ``dict(root='data/yard', sensor_height=1.0)``, overrides the settings for one.
        domain: Unused here; it marks the config's dict for the ``domains`` entry.
        settings: Other arguments of ``LevelledSet``.
    """
    roots = data_root if isinstance(data_root, list | tuple) else [data_root]
    own = [root if isinstance(root, Mapping) else {'root': root} for root in roots]
    return [LevelledSet(**{**settings, **entry}) for entry in own]
