"""All that ``adapt`` estimates about a site before it trains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from ..simulation.sensors import Sensor
from .beams import estimate_sensor
from .floor import Leveller, tilt_of
from .motion import View
from .own_body import find_own_body

_SAMPLE = 24  # scans that the estimates are made from


@dataclass(frozen=True)
class Survey:
    """A sensor, and how it is mounted.

    Attributes:
        leveller: Set to the usual height and tilt.
        floor_seen: Whether any scan showed the floor; if not, the height is a guess.
        own_body: The voxels of ``find_own_body``.
    """

    leveller: Leveller
    floor_seen: bool
    sensor: Sensor
    moving: bool
    own_body: list[int]

    @classmethod
    def of(cls, clouds: Sequence[ndarray], given: Leveller) -> 'Survey':
        """Survey scans ``(N_i, 3)``, none of them empty, starting from what the user has given."""
        clouds = [
            clouds[k] for k in np.unique(np.linspace(0, len(clouds) - 1, _SAMPLE).astype(int))
        ]
        floors = [given(points) for points in clouds]
        seen = [floor for floor in floors if floor.seen]
        heights = [floor.height for floor in seen or floors]
        up = np.median([floor.turn[2] for floor in seen or floors], axis=0)
        roll, pitch = (round(angle, 1) or 0.0 for angle in tilt_of(up / np.linalg.norm(up)))
        leveller = replace(
            given, usual_height=round(float(np.median(heights)), 2), roll=roll, pitch=pitch
        )

        views = [View(points) for points in clouds]
        same = [
            views[0].explains(v, points, np.eye(4)) for v, points in zip(views, clouds, strict=True)
        ]
        moving = bool(np.mean(same) < 0.8)
        body = find_own_body(clouds, floors, moving)
        return cls(leveller, bool(seen), estimate_sensor(clouds[::3]), moving, body)

    def __str__(self) -> str:
        pattern, mount = self.sensor.pattern, self.leveller
        beams = 'no fixed beams' if pattern.scattered else f'{len(pattern.elevations)} beams'
        floor = (
            ''
            if self.floor_seen or mount.height
            else ' (a guess, as no floor is in view; see --sensor-height)'
        )
        return (
            f'A {"moving" if self.moving else "still"} sensor with {beams} from '
            f'{pattern.elevations[0]:.0f}° to {pattern.elevations[-1]:.0f}°, '
            f'over {pattern.azimuth_span:.0f}°. '
            f'Height {mount.usual_height} m{floor}, roll {mount.roll}°, pitch {mount.pitch}°.'
        )
