"""The survey of a site, against the simulator's truth."""

import numpy as np
import pytest

from subtda.geometry import FLOOR_Z, bottom_centres
from subtda.simulation.drive import Drive, record
from subtda.simulation.sensors import PATTERNS, Sensor, angles
from subtda.site.beams import estimate_sensor, missing_rays
from subtda.site.floor import Leveller
from subtda.site.motion import Sight, Track, View
from subtda.site.own_body import OwnBody
from subtda.site.survey import Survey
from tests.helpers import random_boxes


def scans(place, pattern, count=1, seed=0, height=0.8, noise=0.02, **options):
    return list(
        record(Drive(place, Sensor(PATTERNS[pattern], noise), height, **options), count, seed)
    )


def sheet(z, low=-10, high=10, step=0.1):
    x, y = np.mgrid[low:high:step, low:high:step].reshape(2, -1)
    return np.float32(np.column_stack([x, y, z(x, y) + 0 * x]))


@pytest.mark.parametrize('pattern', ['vlp16', 'os0_128', 'forward'])
@pytest.mark.parametrize('tilt', [(0, 0), (5, 12), (-20, 25)])
def test_height_and_tilt_are_found(pattern, tilt):
    floor = Leveller()(scans('room', pattern, seed=3, tilt=tilt)[0].points)
    assert floor.height == pytest.approx(0.8, abs=0.05)
    assert floor.tilt == pytest.approx(tilt, abs=1)


def test_people_stand_on_the_levelled_floor_of_sloping_galleries():
    errors = []
    for seed in range(12):
        (scan,) = scans('mine', 'os1_64', seed=seed, tilt=(2, 5), people=10, robot=True)
        errors += list(
            bottom_centres(Leveller()(scan.points).level_boxes(scan.boxes))[:, 2] - FLOOR_Z
        )
    assert len(errors) > 50 and np.percentile(np.abs(errors), 90) < 0.12


def test_neither_a_roof_nor_a_table_is_the_floor_however_dense():
    floor, roof, table = (
        sheet(lambda x, y: -1.2, step=0.5),
        sheet(lambda x, y: 1),
        sheet(lambda x, y: -0.4, -1.5, 1.5, 0.02),
    )
    floor = floor[abs(floor[:, :2]).max(1) > 3]
    assert Leveller()(np.concatenate([floor, roof, table])).height == pytest.approx(1.2, abs=0.01)
    unseen = Leveller(usual_height=0.6)(roof)
    assert (unseen.seen, unseen.height) == (False, 0.6)


def test_height_and_tilt_can_be_given():
    steps = sheet(lambda x, y: np.where(x > 4, -1.5, -1.0))
    assert Leveller(height=1.5, max_tilt=2)(steps).height == pytest.approx(1.5, abs=0.01)
    hanging = Leveller(roll=180)(np.concatenate([sheet(lambda x, y: 2), sheet(lambda x, y: -0.5)]))
    assert hanging.height == pytest.approx(2, abs=0.01)


def test_levelling_is_undone():
    floor = Leveller()(sheet(lambda x, y: 0.1 * x + 0.004 * y**2 - 1))
    boxes = random_boxes(np.random.default_rng(0), 20, 9)
    np.testing.assert_allclose(
        floor.restore(floor.level_boxes(boxes))[:, :6], boxes[:, :6], atol=1e-4
    )


@pytest.mark.parametrize('name', PATTERNS)
def test_the_beam_pattern_and_noise_are_found(name):
    true = PATTERNS[name]
    sensor = estimate_sensor([scan.points for scan in scans('room', name, 2, noise=0.03)])
    assert sensor.pattern.scattered == true.scattered
    assert sensor.pattern.azimuth_span == pytest.approx(true.azimuth_span, abs=2)
    assert np.prod(sensor.pattern.shape) == pytest.approx(np.prod(true.shape), rel=0.15)
    if not true.scattered:
        assert sensor.pattern.elevations == pytest.approx(true.elevations, abs=0.02)
        assert sensor.noise == pytest.approx(0.03, rel=0.25)


def test_missing_rays_are_those_into_the_sky():
    pattern, rng = PATTERNS['vlp16'], np.random.default_rng(0)
    rays = pattern.rays(rng)
    missing = missing_rays(5 * rays[rays[:, 2] < 0], pattern, rng)
    assert len(missing) == 8 * 1800 and angles(missing)[1].min() > 0


def test_a_view_tells_empty_from_occupied_and_hidden():
    rays = PATTERNS['vlp16'].rays(np.random.default_rng(0))
    sight = View(5 * rays).sight(np.array([[2.0, 0, 0], [5, 0, 0], [8, 0, 0], [0, 0, 3]]))
    assert sight.tolist() == [Sight.EMPTY, Sight.OCCUPIED, Sight.HIDDEN, Sight.HIDDEN]


def test_the_track_follows_the_sensor_and_breaks_at_a_jump():
    drive, elsewhere = scans('mine', 'os1_64', 8, sway=1.5), scans('mine', 'os1_64', 2, seed=1)
    track = Track.of(scan.points for scan in drive + elsewhere)
    assert track.clips.tolist() == [0] * 8 + [1] * 2
    true = np.linalg.inv(drive[0].sensor_pose) @ drive[7].sensor_pose
    np.testing.assert_allclose(track.poses[7], true, atol=0.15)
    assert set(track.witnesses(7)) == {2, 4, 5, 6}


@pytest.mark.parametrize('speed', [0, 1.5])
def test_the_survey_tells_moving_from_still(speed):
    clouds = [scan.points for scan in scans('room', 'xt32', 12, speed=speed, tilt=(0, 8))]
    survey = Survey.of(clouds, Leveller())
    assert survey.moving == bool(speed)
    assert survey.leveller.pitch == pytest.approx(8, abs=1.5)


def test_what_travels_with_the_sensor_is_removed():
    mast = np.float32(np.mgrid[-1.1:-0.9:0.03, -0.1:0.1:0.03, -0.3:0.6:0.03].reshape(3, -1).T)
    clouds = [scan.points for scan in scans('mine', 'xt32', 12, speed=3)]
    body = OwnBody(
        Survey.of([np.concatenate([mast, points]) for points in clouds], Leveller()).own_body
    )
    assert len(body.remove(mast)) == 0
    assert len(body.remove(clouds[5])) > 0.99 * len(clouds[5])
