"""A step at rest is spared only while it would change nothing."""

import numpy as np
import pytest

from ecs.level.table import Levels
from ecs.settings import Settings
from ecs_server.levels.level import Level
from systems.movement import body_of
from systems.physics.resting import Rests, is_at_rest, note_rest
from tests.support.meshes import bridge_plan

BODY, MESH = body_of(Settings()), Level.of(bridge_plan()).geometry
STILL = 5.0, 6.0, 0.0, 0.0, 0.0, 0.0


def noted(before=STILL, after=STILL):
    rests, levels = Rests(), Levels()
    note_rest((rests.of(levels, BODY, 1)[0], 0), MESH, before, after)
    return rests, levels


def test_it_holds_for_that_very_state_among_those_walls():
    rests, levels = noted()
    known = rests.of(levels, BODY, 1)[0]
    assert is_at_rest((known, 0), STILL)
    assert not is_at_rest((known, 1), STILL)
    for at in range(6):
        for value in STILL[at] + 0.001, -STILL[at]:  # the negative zero too
            assert not is_at_rest((known, 0), (*STILL[:at], value, *STILL[at + 1 :]))


def test_a_step_that_moved_it_is_not_noted():
    rests, levels = noted(before=(5.0, 6.0, 0.5, 0.0, 0.0, 0.0))
    assert np.isnan(rests.of(levels, BODY, 1)).all()


@pytest.mark.parametrize("change", ["door", "level", "body"])
def test_all_are_forgotten_when_a_step_might_now_differ(change):
    (rests, levels), body = noted(), BODY
    if change == "door":
        levels.set_doors(0, np.zeros(0, np.bool_))
    elif change == "level":
        levels.replace(levels.terrains)
    else:
        body = body._replace(radius=50.0)
    assert not is_at_rest((rests.of(levels, body, 1)[0], 0), STILL)
