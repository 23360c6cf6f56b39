"""Finds what is wrong in walkers' paths. It shares no geometry with the server."""

import numba
import numpy as np

CELL = 90.0  # UU
MOST_SUNK = 0.13  # UU; the step allows an eighth
CLEARANCE_EVERY = 8  # steps; that check is slow
FAULTS = "", "passed through a surface", "sank into a surface", "stopped with nothing in its way"
CROSSED, SUNK, SNAGGED = 1, 2, 3


class Judge:
    def __init__(self, walk):
        self._walk = walk
        triangles = walk.level.mesh.triangles.reshape(-1, 3, 3).astype(float)
        low, high = triangles.min(axis=1), triangles.max(axis=1)
        corner = low.min(axis=0)[:2]
        first, last = (((each[:, :2] - corner) // CELL).astype(int) for each in (low, high))
        self._index = triangles, low, high, corner, *_by_cell(first, last)

    def faults(self, stretch):
        """As (what, step, walker)."""
        body, states = self._walk.body, stretch.states.astype(float)
        found = np.zeros(stretch.buttons.shape, np.int8)
        _judge(self._index, states, body.radius, body.height, body.walkable_slope, found)
        faults = [(FAULTS[found[at, who]], at, who) for at, who in np.argwhere(found).tolist()]
        lately = states[-30:, :, :3]
        still = np.flatnonzero(np.ptp(lately, axis=0).max(axis=1) < body.radius)
        stuck = still[~self._walk.can_leave(states[-1, still])]
        return faults + [("is stuck", len(found) - 1, who) for who in stuck.tolist()]


@numba.njit(cache=True)
def _by_cell(first, last):
    ends = np.zeros((last[:, 0].max() + 1, last[:, 1].max() + 1), np.int64)
    for number in range(len(first)):
        ends[first[number, 0] : last[number, 0] + 1, first[number, 1] : last[number, 1] + 1] += 1
    starts = np.cumsum(ends).reshape(ends.shape) - ends
    listed, ends = np.empty(ends.sum(), np.int64), starts.copy()
    for number in range(len(first)):
        for i in range(first[number, 0], last[number, 0] + 1):
            for j in range(first[number, 1], last[number, 1] + 1):
                listed[ends[i, j]] = number
                ends[i, j] += 1
    return starts, ends, listed


@numba.njit(cache=True)
def _judge(index, states, radius, height, slope, found):
    near = np.empty(len(index[4]) + len(index[6]), np.int64)
    for who in range(states.shape[1]):
        for at in range(len(found)):
            old, new = states[at, who], states[at + 1, who]
            start = old[0], old[1], old[2] + height / 2
            end = new[0], new[1], new[2] + height / 2
            # Further apart, a true path round a corner would look like one through it.
            if _length(_sub(end, start)) < 2 * radius or np.hypot(old[3], old[4]) < 1000:
                for number in near[: _near(index, start, end, 0.0, 0.0, near)]:
                    if _pierces(index[0][number], start, end):
                        found[at, who] = CROSSED
            is_due, least = (at + who) % CLEARANCE_EVERY == 0, radius - MOST_SUNK
            if is_due and _gap(index, end, radius, height, -1.0, radius, near) < least:
                found[at, who] = SUNK
            speed = np.hypot(old[3], old[4])
            if speed > 200 and np.hypot(new[3], new[4]) < speed / 3:
                reach = radius + 1 + speed / 30
                before = _gap(index, start, radius, height, slope, reach, near)
                if min(before, _gap(index, end, radius, height, slope, reach, near)) >= reach:
                    found[at, who] = SNAGGED


@numba.njit(cache=True)
def _near(index, start, end, across, up, near):
    _, low, high, corner, starts, ends, listed = index
    x0, x1 = min(start[0], end[0]) - across, max(start[0], end[0]) + across
    y0, y1 = min(start[1], end[1]) - across, max(start[1], end[1]) + across
    z0, z1, count = min(start[2], end[2]) - up, max(start[2], end[2]) + up, 0
    i0, i1 = int((x0 - corner[0]) // CELL), int((x1 - corner[0]) // CELL)
    j0, j1 = int((y0 - corner[1]) // CELL), int((y1 - corner[1]) // CELL)
    for i in range(max(i0, 0), min(i1 + 1, starts.shape[0])):
        for j in range(max(j0, 0), min(j1 + 1, starts.shape[1])):
            for n in listed[starts[i, j] : ends[i, j]]:
                near[count] = n
                before = high[n, 0] < x0 or high[n, 1] < y0 or high[n, 2] < z0
                count += not (before or low[n, 0] > x1 or low[n, 1] > y1 or low[n, 2] > z1)
    return count


@numba.njit(cache=True)
def _gap(index, middle, radius, height, slope, reach, near):
    """From the axis to the nearest triangle. With a slope, gentler ones underfoot do not count."""
    half, least = height / 2 - radius, np.inf
    for number in near[: _near(index, middle, middle, reach, half + reach, near)]:
        a, b, c = _corners(index[0][number])
        normal = _cross(_sub(b, a), _sub(c, a))
        is_gentle = np.hypot(normal[0], normal[1]) <= slope * abs(normal[2])
        if is_gentle and slope >= 0:
            under = a[2] - _dot(normal, (middle[0] - a[0], middle[1] - a[1], 0.0)) / normal[2]
            rise = reach * np.hypot(normal[0], normal[1]) / abs(normal[2])
            if under + rise < middle[2] - height / 2 + radius:
                continue
        low, high = middle[2] - half, middle[2] + half
        for _ in range(24):  # the distance is convex along the axis
            third = (high - low) / 3
            lower = _distance((middle[0], middle[1], low + third), a, b, c)
            if lower - 2 * third > reach:
                break
            if lower < _distance((middle[0], middle[1], high - third), a, b, c):
                high -= third
            else:
                low += third
        least = min(least, _distance((middle[0], middle[1], (low + high) / 2), a, b, c))
    return least


@numba.njit(cache=True)
def _distance(point, a, b, c):
    normal, inside, least = _cross(_sub(b, a), _sub(c, a)), True, np.inf
    for start, end in (a, b), (b, c), (c, a):
        edge, offset = _sub(end, start), _sub(point, start)
        inside &= _dot(_cross(edge, offset), normal) >= 0
        t = min(max(_dot(offset, edge) / _dot(edge, edge), 0.0), 1.0)
        least = min(least, _length(_sub(offset, (edge[0] * t, edge[1] * t, edge[2] * t))))
    return abs(_dot(_sub(point, a), normal)) / _length(normal) if inside else least


@numba.njit(cache=True)
def _pierces(triangle, start, end):
    a, b, c = _corners(triangle)
    if _volume(a, b, c, start) * _volume(a, b, c, end) >= 0:
        return False
    turns = _volume(start, end, a, b), _volume(start, end, b, c), _volume(start, end, c, a)
    return min(turns) >= 0 or max(turns) <= 0


@numba.njit(cache=True)
def _corners(t):
    return (t[0, 0], t[0, 1], t[0, 2]), (t[1, 0], t[1, 1], t[1, 2]), (t[2, 0], t[2, 1], t[2, 2])


@numba.njit(cache=True)
def _volume(a, b, c, d):
    return _dot(_cross(_sub(b, a), _sub(c, a)), _sub(d, a))


@numba.njit(cache=True)
def _sub(a, b):
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit(cache=True)
def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@numba.njit(cache=True)
def _cross(a, b):
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@numba.njit(cache=True)
def _length(a):
    return np.sqrt(_dot(a, a))
