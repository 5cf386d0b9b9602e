from dataclasses import replace

import numpy as np
import pytest
import trimesh

from darkped_core.errors import DarkpedError
from subtda.geometry import points_of, rotation
from subtda.simulation.bodies import POSES, make_person
from subtda.simulation.data_sets import write_data_set
from subtda.simulation.drive import Drive, record
from subtda.simulation.objects import OBJECTS, make_object
from subtda.simulation.places import PLACES
from subtda.simulation.raycast import cast_things
from subtda.simulation.sensors import PATTERNS, Sensor
from subtda.simulation.solids import Builder, Shape, bounds
from subtda.simulation.terrain import Terrain, X, Y

RNG = np.random.default_rng


def solid(shape, centre, half, turn=None):
    builder = Builder()
    builder.add(shape, centre, half, turn)
    return builder.build('solid')


@pytest.mark.parametrize(
    ('shape', 'mesh'),
    [
        (Shape.BOX, trimesh.creation.box((2, 2, 2))),
        (Shape.CYLINDER, trimesh.creation.cylinder(1, 2, sections=200)),
        (Shape.BALL, trimesh.creation.icosphere(4)),
    ],
)
def test_rays_meet_shapes_where_they_meet_their_meshes(shape, mesh):
    thing = solid(shape, (4, 1, 0.5), (0.5, 1, 0.7), rotation(0.3, 0.8, 2))
    rays = RNG(0).normal((4, 1, 0.5), 0.7, (300, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    depth, owner = cast_things(rays, np.full(300, np.inf), [thing], RNG(0))

    # The mesh is convex, so a ray is inside it between the last plane entered and the first left.
    a, b, c = np.moveaxis(mesh.triangles @ thing.axes[0].T + thing.centres[0], 1, 0)
    normals = np.cross(b - a, c - a)
    along = rays @ normals.T
    crossing = (normals * a).sum(1) / along
    enter, leave = np.where(along < 0, crossing, 0).max(1), np.where(along > 0, crossing, 99).min(1)
    clear = abs(leave - enter) > 0.15
    assert 50 < (owner == 0).sum() < 250
    np.testing.assert_allclose(
        depth[clear], np.where(enter < leave, enter, np.inf)[clear], atol=0.02
    )


def test_the_nearer_thing_hides_the_farther():
    things = [solid(Shape.BALL, (x, 0, 0), 1) for x in (9, 5, -3)]
    depth, owner = cast_things(np.eye(3)[[0, 0, 1]], np.array([50.0, 2, np.inf]), things, RNG(0))
    assert (depth.tolist(), owner.tolist()) == ([4, 2, np.inf], [1, -1, -1])


def test_rays_meet_floor_walls_and_roof():
    terrain = Terrain(0.1 * X + 0 * Y, 2 - abs(Y) + 0 * X, 3.0)
    rays = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, -1]])
    np.testing.assert_allclose(
        terrain.cast(np.array([0.0, 0, 1]), rays, np.full(4, 50)), [10, 2, 2, 1], atol=0.01
    )


@pytest.mark.parametrize('pose', POSES)
def test_people_rest_on_the_floor_and_have_their_poses_height(pose):
    low, high = {'lie': (0.18, 0.8), 'sit': (0.7, 1.65), 'crouch': (0.8, 1.65)}.get(
        pose, (1.2, 2.1)
    )
    for seed in range(30):
        body = make_person(RNG(seed), pose)
        assert bounds(body.shapes, body.centres, body.axes)[0][2] == pytest.approx(0, abs=1e-9)
        assert low < body.box[5] < high


@pytest.mark.parametrize('kind', OBJECTS)
def test_every_object_stops_rays(kind):
    thing = make_object(RNG(0), kind).moved(rotation(yaw=1), (6, 0, -0.7))
    rays = PATTERNS['os1_128'].rays(RNG(0))
    assert (cast_things(rays, np.full(len(rays), np.inf), [thing], RNG(0))[1] == 0).sum() > 10


@pytest.mark.parametrize('place', PLACES)
def test_scans_repeat_by_seed_and_their_labels_hold_points(place):
    drive = Drive(
        place, Sensor(PATTERNS['hdl32']), 1.0, tilt=(2, 4), people=10, reach=12, robot=True
    )
    first, again, other = (list(record(drive, 2, seed))[1] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.points, again.points)
    assert len(first.points) != len(other.points)
    assert np.median(list(map(len, points_of(first.points, first.boxes)))) >= 10


def test_noise_and_dropout_are_as_set():
    sensor = Sensor(PATTERNS['vlp16'], noise=0.03, dropout=0.1, max_range=30)
    ranges = sensor.measure(np.full(40_000, 10.0), RNG(0))
    assert np.isinf(ranges).mean() == pytest.approx(0.2, abs=0.01)
    assert ranges[np.isfinite(ranges)].std() == pytest.approx(0.03, rel=0.03)
    assert np.isinf(replace(sensor, dropout=0).measure(np.array([0.1, 31, np.inf]), RNG(0))).all()


def test_real_data_is_never_overwritten(tmp_path):
    (tmp_path / 'scan.bin').write_text('precious')
    with pytest.raises(DarkpedError, match='other data'):
        write_data_set('road', tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ['scan.bin']
