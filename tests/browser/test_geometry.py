"""The page's own geometry, run in the browser without drawing anything."""

import numpy as np
import pytest

from tests.support.meshes import rubble

SURFACES = """
  const { Surfaces } = await import("./level-surfaces.js");
  const { tinted } = await import("./level-triangles.js");
  const triangles = tinted({ corners: Float32Array.from(corners) });
  const surfaces = new Surfaces({ triangles }).arrange(new Set());
"""
CAST = """async ([corners, rays]) => { SURFACES
  return rays.map(([origin, direction]) => surfaces.cast(origin, direction)?.distance ?? Infinity);
}""".replace("SURFACES", SURFACES)
FOLLOW = """async ([corners, places]) => { SURFACES
  const { OrbitCamera } = await import("./orbit-camera.js");
  const camera = new OrbitCamera(18, 760);
  return places.map(([x, y, z], frame) => {
    camera.turn(37, frame % 2 ? 90 : -90);
    camera.follow({ x, y, z }, surfaces, 50 * frame);
    return [camera.sightStart(camera.target), camera.target, camera.eye];
  });
}""".replace("SURFACES", SURFACES)
WALLS = """async (points) => {
  const { wallTriangles } = await import("./level-triangles.js");
  const sides = points.map((from, at) => [...from, ...points[(at + 1) % points.length], 70]);
  const solids = [{ first: 0, count: points.length }];
  const level = { segments: Float32Array.from(sides.flat()), solids, groundAt: () => 0 };
  return [...wallTriangles(level).corners];
}"""
TRIANGLES = np.array(rubble(3), np.float32).astype(float)


@pytest.fixture(scope="module")
def page(shared_server, visit_for_module):
    return visit_for_module(shared_server.url)


def distance(origin, direction):
    """To the nearest of all the triangles, the slow way."""
    a, b, c = TRIANGLES.transpose(1, 0, 2)
    system = np.stack([a - b, a - c, np.broadcast_to(direction, a.shape)], axis=2)
    u, v, t = np.linalg.solve(system, (a - origin)[..., None])[..., 0].T
    return t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0)].min(initial=np.inf)


def test_a_ray_finds_the_nearest_triangle(page):
    rays = np.random.default_rng(1).normal(size=(150, 2, 3))
    rays[:, 0] *= 900
    rays[:, 1] /= np.linalg.norm(rays[:, 1], axis=1, keepdims=True)
    found = page.evaluate(CAST, [TRIANGLES.ravel().tolist(), rays.tolist()])
    assert found == pytest.approx([distance(*ray) for ray in rays], abs=0.01)
    assert 30 < np.isfinite(found).sum() < len(rays)


def test_nothing_comes_between_the_camera_and_its_character(page):
    places = np.random.default_rng(2).uniform((-1300, -1300, 0), (1300, 1300, 600), (150, 3))
    views = np.array(page.evaluate(FOLLOW, [TRIANGLES.ravel().tolist(), places.tolist()]))
    starts, targets, eyes = views.transpose(1, 0, 2)
    for start, target in zip(starts, targets, strict=True):
        length = np.linalg.norm(start - target)
        assert distance(target, (start - target) / length) > length or length < 21
    looks_through = (starts != eyes).any(axis=1)
    assert 5 < looks_through.sum() < len(places) / 2
    assert np.median(np.linalg.norm(eyes - targets, axis=1)) > 400


def test_the_top_of_a_concave_wall_is_covered_once(page):
    horseshoe = [[0, 0], [300, 0], [300, 300], [200, 300], [150, 100], [100, 300], [0, 300]]
    a, b, c = np.reshape(page.evaluate(WALLS, horseshoe), (-1, 3, 3)).transpose(1, 0, 2)
    assert np.abs(np.cross(b - a, c - a)[:, 2]).sum() / 2 == pytest.approx(300 * 300 - 100 * 100)
