"""Players use every kind of ability among walls and ledges, on a bad link, beside a forger.

corrections   each follows a lost input or an act of the server's on that player; a reload is none
gain          nobody gets more uses than cooldowns and stamina allow in the time that has passed
walls         nobody gets out of the pen, whose walls have no thickness
"""

import hashlib
import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ecs.abilities.components import AbilityUser
from ecs.abilities.rules import MOVING
from ecs.components import JUMP, SPRINT, Control, Motion, Pace
from ecs_server.levels.level import MAIN, Level
from ecs_server.levels.plan import Wall
from net.protocol import wire
from net.session.state import SessionState
from systems.physics.abilities import can_start, is_rested
from tests.clients.conformance.plans import DOORS, rough_mesh
from tests.simulation.violation import Violation
from tests.support.abilities import ABILITIES, BUTTONS, without
from tests.support.levels import box, rough_plan
from tests.support.meshes import quad
from tests.support.rig import Player, Rig, Wire

PEN = 1500.0  # UU from the origin to each side
CORNERS = [(-PEN, -PEN), (PEN, -PEN), (PEN, PEN), (-PEN, PEN)]
SIDES = list(zip(CORNERS, CORNERS[1:] + CORNERS[:1], strict=True))
LOSS, CLOCK_TOLERANCE = 0.05, 1.01
# Brisk, so that a run holds many uses.
CHANGES = {
    "dash": {"cooldown_seconds": 0.45},
    "blink": {"cooldown_seconds": 0.5},
    "channel": {"cast_seconds": 0.08, "cooldown_seconds": 0.2, "cost": 20.0},
    "charge": {"cast_seconds": 0.06, "seconds": 0.07, "cooldown_seconds": 0.3},
}
TABLES = {name: table | CHANGES.get(name, {}) for name, table in ABILITIES.items()}
SETTINGS = {
    "abilities": TABLES,
    "simulation": {"tick_rate": 20},
    "movement": {"gravity_z": -3000.0, "stamina_per_second": 70.0},
    "world": {"spawn_half_extent": 1200.0, "half_extent": 2200.0},
    "aoi": {"enter_radius": 300.0, "leave_radius": 330.0},
}


def penned(seed):
    """The kind of level, and its plan. The pen's last side is a closed door."""
    if seed % 6 == 5:
        plan = rough_mesh(seed)
        pen = [each for a, b in SIDES for each in quad((*a, -99), (*b, -99), (*b, 4e3), (*a, 4e3))]
        doors = np.append(plan.triangle_doors, [0] * 6 + [1] * 2)
        return "mesh", replace(
            plan, triangles=np.append(plan.triangles, pen, 0), triangle_doors=doors
        )
    plan = rough_plan(seed, hills=seed % 3 == 1)
    pen = [Wall([*side], closed=False, door=int(side == SIDES[-1])) for side in SIDES]
    stairs = [
        box(x + 120 * step, y, 120, 450, height=40.0 + 40 * step)
        for x in range(-1300, 1000, 700)
        for y in range(-1300, 1000, 700)
        for step in range(3)
    ]
    kind = "heightmap" if plan.ground else "walls"
    return kind, replace(plan, walls=[*plan.walls[:20], *stairs, *pen], doors=DOORS)


class Honest(Player):
    """Holds each of its corrections against the ticks on which it was given a cause for one."""

    def __init__(self, rig, name):
        self.causes, self.rests_until, self._heard_tick = [], 0.0, -1
        super().__init__(rig, name)

    def hear_datagram(self, payload):
        if not self.session.schema:
            return super().hear_datagram(payload)
        predictor = self.session.predictor
        before = predictor.corrections + predictor.ability_corrections
        super().hear_datagram(payload)
        tick = self.session._decoder.newest_tick or -1
        if predictor.corrections + predictor.ability_corrections > before and self.stick:
            if not any(self._heard_tick < each <= tick for each in self.causes):
                raise Violation("corrections", f"row {self.entity.row} had one on tick {tick}")
            self.rig.seen["explained corrections"] += 1
        self._heard_tick = tick
        return None


class AbilityRun(Rig):
    def __init__(self, seed, database, trace, seconds=40, players=8):
        super().__init__(seed, compact=True, **SETTINGS)
        self.seen, self._seconds, self._trace = Counter(), seconds, trace
        self._began, self._states, self._game = self.now, hashlib.sha256(), self.parts.world
        kind, plan = penned(seed)
        self.seen[kind] += 1
        self.set_levels({MAIN: Level.of(plan)})
        self._honest = [Honest(self, f"player {number}") for number in range(players)]
        self._forger, self._forged = Player(self, "forger"), []
        self._forgers_choice = ("dash", "blink", "channel")[seed % 3]
        self._uses, self._blocked, self._missed = Counter(), set(), 0
        self.run_until(lambda: all(each.session.bound for each in self.players))
        for each in self.players:
            self._teleport(each)
        self.run(2)
        delay = 0.15 if seed % 2 else 0.075  # 150 ms each way, or there and back
        for each in self._honest:
            each.udp_up = each.udp_down = Wire(delay, jitter=0.02, loss=LOSS, duplication=0.02)
            each.tcp.delay = delay

    @property
    def age(self):
        return self.now - self._began

    def digest(self):
        return self._states.hexdigest()[:16]

    def close(self):
        self.parts.simulation.close()

    def storm(self):
        self._began = self.now
        while self.age < self._seconds:
            for each in self._honest:
                self._choose_controls(each)
            self._forge()
            for act in self._knock_back, self._stun, self._teleport, self._revoke, self._drain:
                if self.random.random() < 0.01:
                    self._act(act, self.random.choice(self._honest))
            if self.random.random() < 0.03:
                self._reload()
            self._checked_tick()

    def calm(self):
        for each in self._honest:
            each.play(0, 0, 20)
        for _ in range(40):
            self._checked_tick()
        for each in self._honest:
            predictor, user = each.session.predictor, self.world[AbilityUser].state[each.entity.row]
            if predictor.confirmed_user != user and is_rested(predictor.revision.rules, user):
                raise Violation("corrections", f"row {each.entity.row} never had its last state")

    def empty(self): ...

    def _choose_controls(self, player):
        chance, predictor = self.random, player.session.predictor
        x, y, yaw, last = player.stick or (0, 0, 0, 0)
        if chance.random() < 0.002:
            player.rests_until = self.now + 2  # long enough to fall silent
        if self.now < player.rests_until:
            return player.play(0, 0, 20, yaw, last & ~JUMP)
        if chance.random() < 0.15:
            heading, push = chance.uniform(0, math.tau), chance.choice([0, 0.4, 1, 1])
            x, y, yaw = (
                push * math.cos(heading),
                push * math.sin(heading),
                chance.uniform(-180, 180),
            )
        (_, rules, labels), airborne = predictor.revision, predictor.state.velocity_z != 0
        ready = [
            name
            for slot, (name, _) in labels.items()
            if not BUTTONS[name] & last and can_start(rules, predictor.user, slot, False, airborne)
        ]
        buttons = BUTTONS[min(ready, key=self.seen.__getitem__)] if ready else 0
        if chance.random() < 0.05:
            buttons = chance.getrandbits(8)
        return player.play(x, y, 20, yaw, buttons | SPRINT * (x > 0))

    def _forge(self):
        """Presses with every other input, claims too much time and any aim, and repeats itself."""
        chance, forger = self.random, self._forger
        duration_us = chance.choice([0, 1, 1000, 50_000, 65_535, 65_535])
        heading, first = chance.uniform(0, math.tau), 16 * len(self._forged) + 1
        stick = 1e6 * math.cos(heading), 1e6 * math.sin(heading)
        buttons = BUTTONS[self._forgers_choice]
        inputs = [
            wire.INPUT.pack(first + n, duration_us, buttons * (n % 2), *stick, 0) for n in range(16)
        ]
        token = int(self.world[SessionState].token[forger.entity.row])
        head = wire.MOVE_REQ.pack(token, 16, wire.HAS_AIMS)
        self._forged.append(wire.packet(wire.C_MOVE_REQ, head, *inputs, chance.randbytes(16 * 8)))
        for datagram in self._forged[-1], chance.choice(self._forged):
            forger.send_datagram(datagram)

    def _act(self, act, player):
        self.seen[act.__name__.strip("_")] += 1
        if self._trace:
            print(f"{self.age:6.2f} s  {act.__name__.strip('_')} {player.entity.row}")
        player.causes.append(self.world.tick + 1)
        act(player)

    def _knock_back(self, player):
        self._game.character(player.entity.row).knock_back(self.random.uniform(-2000, 2000), 500)

    def _stun(self, player):
        self.world[Pace].speed_scale[player.entity.row] = 0
        self.at(self.now + 0.4, self._act, self._recover, player)

    def _recover(self, player):
        self.world[Pace].speed_scale[player.entity.row] = self.random.choice([0.6, 1, 1])

    def _teleport(self, player):
        place = [self.random.uniform(-800, 800) for _ in "xy"]
        self._game.character(player.entity.row).teleport(*place)

    def _revoke(self, player):
        self._game.revoke_ability([player.entity.row], "dash")
        self.at(self.now + 0.5, self._act, self._grant, player)

    def _grant(self, player):
        self._game.grant_ability([player.entity.row], "dash")

    def _drain(self, player):
        self._game.set_stamina([player.entity.row], 0)

    def _reload(self):
        self.seen["reload"] += 1
        if "charge" in self.world.settings.abilities and self.random.random() < 0.15:
            return self.core.configure(without(self.world.settings, "charge"))
        dash = TABLES["dash"] | {"speed": self.random.uniform(1500, 4000)}
        blink = TABLES["blink"] | {"distance": self.random.uniform(300, 900)}
        return self.configure(abilities=TABLES | {"dash": dash, "blink": blink})

    def _checked_tick(self):
        motion = self.world[Motion]
        before = Motion(*(each.copy() for each in motion))
        users = self.world[AbilityUser].state.copy()
        self.tick()
        self._states.update(motion.position.tobytes())
        missed, self._missed = self._missed, self.parts.traffic.inputs["missed"]
        for each in self._honest:
            row = each.entity.row
            changed = users[row] != self.world[AbilityUser].state[row]
            changed |= (before.velocity[row] != motion.velocity[row]).any()
            timed_out = self.world[Control].held[row] and changed
            if timed_out or self._missed > missed:
                self.seen["time-outs" if timed_out else "lost inputs"] += 1
                each.causes.append(self.world.tick)
        if not (abs(motion.position[:, :2]) < PEN).all():
            raise Violation("walls", f"someone has left the pen: {motion.position.tolist()}")
        self._count_uses(before)
        self._count_dashes(before)

    def _count_uses(self, before):
        uses, names = self._game.ability_uses(), self._game.ability_names
        movement = self.world.settings.movement
        seconds = CLOCK_TOLERANCE * self.age + movement.max_catch_up_ms / 1000
        for row, number, place in zip(uses.rows.tolist(), uses.ability, uses.position, strict=True):
            name, is_forged = names[number], row == self._forger.entity.row
            table = TABLES[name]
            self.seen["forged uses" if is_forged else name] += 1
            self._uses[row, name] += 1
            self._uses[row, "stamina"] += table.get("cost", 0)
            most = table.get("charges", 1) + seconds / table.get("cooldown_seconds", 0.05)
            stamina = movement.max_stamina + seconds * movement.stamina_per_second
            if self._uses[row, name] > most or self._uses[row, "stamina"] > stamina:
                raise Violation("gain", f"row {row} has used {name} {self._uses[row, name]} times")
            if name == "blink" and not is_forged:
                falls = before.velocity[row, 2] == 0 > self.world[Motion].velocity[row, 2]
                is_short = math.dist(place[:2], before.position[row, :2]) < 200
                self.seen["blinks off ledges"] += int(falls)
                self.seen["blinks into walls"] += is_short

    def _count_dashes(self, before):
        for each in self._honest:
            row = each.entity.row
            user, velocity = self.world[AbilityUser].state[row], self.world[Motion].velocity[row]
            if user["phase"] == MOVING:
                falls = before.velocity[row, 2] == 0 > velocity[2]
                self.seen["dashes off ledges"] += int(falls)
                is_slowed = math.hypot(*velocity[:2]) < 0.9 * math.hypot(*user.item()[4:6])
                if is_slowed and (row, user["use"]) not in self._blocked:
                    self._blocked.add((row, user["use"]))
                    self.seen["dashes into walls"] += 1
