"""Reads what a server says of abilities. net/protocol/abilities.py has the layouts."""

from typing import NamedTuple

import numpy as np

from ecs.abilities.rules import MAX_ABILITIES, MOVING, RULE, USER, Rules
from ecs_server.client.state import check_figures, read_label
from net.protocol import abilities
from net.protocol.wire import U32, ProtocolError, Reader

MAX_RECHARGE_US = 2**32 - 1


class ToldRules(NamedTuple):
    """The abilities as the server told them at one time."""

    number: int  # 0 until it tells any
    rules: Rules
    labels: dict[int, tuple[str, str]]  # by slot: the name, and the projectile


NO_ABILITIES = ToldRules(0, Rules(np.zeros(MAX_ABILITIES, RULE), 0.0, 0.0), {})


class UseInView(NamedTuple):
    """Another character's use, as a datagram has it."""

    slot: int  # in the view
    id_byte: int  # tells the slot's character from its last one
    ability: int
    phase: int
    number: int


class RevisionReader:
    """Collects S_Ability packets until an S_AbilityRules ends their revision."""

    def __init__(self) -> None:
        self._abilities = np.zeros(MAX_ABILITIES, RULE)
        self._labels: dict[int, tuple[str, str]] = {}

    def add(self, body: Reader) -> None:
        """Take an S_Ability."""
        slot, rule, label = body.take(1)[0], body.unpack(abilities.RULE), read_label(body)
        (button, _, charges, cooldown_us, _, _), figures = rule[:6], rule[6:]
        check_figures(figures)
        is_sound = 0 < charges * cooldown_us <= MAX_RECHARGE_US and min(figures) >= 0
        _require(is_sound and slot < MAX_ABILITIES and button < 16)
        self._abilities[slot], self._labels[slot] = rule, label

    def finish(self, body: Reader) -> ToldRules:
        """Take an S_AbilityRules."""
        number, *stamina = body.unpack(abilities.RULES)
        check_figures(stamina)
        _require(number > 0 and min(stamina) >= 0)
        revision = ToldRules(number, Rules(self._abilities, *stamina), self._labels)
        self._abilities, self._labels = np.zeros(MAX_ABILITIES, RULE), {}
        return revision


def rested_user() -> np.void:
    """A USER record that has used nothing."""
    user: np.void = np.zeros(1, USER)[0]
    return user


def read_ability_part(body: Reader) -> tuple[np.void | None, list[UseInView]]:
    """The end of an S_Stream: the player's state, unless it is as it was, and others' uses."""
    head = body.take(1)[0]
    user = _read_user(body) if head & abilities.HAS_OWN_STATE else None
    count, uses = head & ~abilities.HAS_OWN_STATE, []
    _require(count <= abilities.MAX_SHOWN_USES)
    for _ in range(count):
        slot, id_byte, packed, number = body.unpack(abilities.SHOWN_USE)
        phase, ability = divmod(packed, 1 << abilities.PHASE_SHIFT)
        _require(phase <= MOVING)
        uses.append(UseInView(slot, id_byte, ability, phase, number))
    return user, uses


def _read_user(body: Reader) -> np.void:
    fields = body.unpack(abilities.USER)
    check_figures(fields[4:7])
    _require(fields[0] < MAX_ABILITIES and fields[1] <= MOVING and fields[6] >= 0)
    timers = [body.number(U32) if fields[-1] >> slot & 1 else 0 for slot in range(MAX_ABILITIES)]
    user: np.void = np.array([(*fields, timers)], USER)[0]
    return user


def _require(condition: bool) -> None:
    if not condition:
        raise ProtocolError("bad_value", "an ability's figure is out of range")
