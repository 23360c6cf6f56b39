"""The other characters, shown a little in the past so that they move smoothly."""

from collections import deque
from itertools import pairwise

from ecs_server.client.state import CharacterState
from net.protocol import wire
from net.protocol.wire import SharedSettings

DELAY_CYCLES = 2  # behind the newest update, so that one lost datagram goes unseen
EARLY_SNAPSHOT_SECONDS = 1.0
MAX_SAMPLES = 16

Sample = tuple[float, CharacterState]  # the tick, unwrapped


class ServerClock:
    """A smooth guess at the newest tick heard, as a count that does not wrap."""

    def __init__(self) -> None:
        self._newest: int | None = None
        self._estimate = self._estimated_at = 0.0

    def hear(self, tick: int, now: float, tick_rate: int) -> int:
        """Adjust the estimate to a tick that has just arrived. Returns that tick unwrapped."""
        if self._newest is not None:
            tick = self.near(tick)
            if tick <= self._newest:
                return tick
        expected = self.read(now, tick_rate)
        far_off = self._newest is None or abs(tick - expected) > tick_rate / 2
        self._estimate = tick if far_off else expected + (tick - expected) / 10
        self._newest, self._estimated_at = tick, now
        return tick

    def near(self, tick: int) -> int:
        """A tick from the wire, unwrapped to the one nearest the newest."""
        newest = self._newest or 0
        return newest + ((tick - newest + (1 << 31)) & wire.U32_MASK) - (1 << 31)

    def read(self, now: float, tick_rate: int) -> float:
        """The estimated tick at `now`, with its fraction."""
        return self._estimate + (now - self._estimated_at) * tick_rate


class InterpolatedView:
    """The recent snapshots of each character in view, and the states between them."""

    def __init__(self, settings: SharedSettings) -> None:
        self.settings = settings
        self._tracks: dict[int, deque[Sample]] = {}
        # Snapshots that arrived before their character entered the view, and when each came.
        self._early: dict[int, tuple[float, Sample]] = {}

    @property
    def latest(self) -> dict[int, CharacterState]:
        """The newest snapshot of each character, by id."""
        return {character: track[-1][1] for character, track in self._tracks.items()}

    def enter(self, tick: int, state: CharacterState, now: float) -> None:
        """Add a character to the view, with any newer snapshot that arrived early."""
        self._tracks[state.id] = deque([(tick, state)], MAX_SAMPLES)
        if state.id in self._early:
            self.update(*self._early.pop(state.id)[1], now)

    def teleport(self, tick: int, state: CharacterState) -> None:
        """Drop a character's snapshots up to `tick`, so it does not glide. Later ones stay."""
        if track := self._tracks.get(state.id):
            later = [sample for sample in track if sample[0] > tick]
            self._tracks[state.id] = deque([(tick, state), *later], MAX_SAMPLES)

    def leave(self, character: int, now: float) -> None:
        """Take a character out of the view."""
        # The newest snapshot may already belong to the character's next visit.
        if track := self._tracks.pop(character, None):
            self._early[character] = now, track[-1]

    def update(self, tick: float, state: CharacterState, now: float) -> None:
        """Add a snapshot. One of a character not in view is kept briefly, in case it enters."""
        track = self._tracks.get(state.id)
        if track is None:
            if state.id not in self._early or tick > self._early[state.id][1][0]:
                self._early[state.id] = now, (tick, state)
            return
        last_tick, last = track[-1]
        if tick <= last_tick:
            return
        started_moving = tick - self._cycle_ticks
        if started_moving > last_tick and not any(last[4:7]):
            track.append((started_moving, last))  # earlier movement would have been sent
        track.append((tick, state))

    def drop_old_early_snapshots(self, now: float) -> None:
        """Forget the snapshots whose character did not enter the view in time."""
        self._early = {
            character: early
            for character, early in self._early.items()
            if now - early[0] <= EARLY_SNAPSHOT_SECONDS
        }

    def shown_tick(self, newest_tick: float) -> float:
        """The tick to draw, which is DELAY_CYCLES behind the newest."""
        return newest_tick - DELAY_CYCLES * self._cycle_ticks

    def interpolated(self, newest_tick: float) -> dict[int, CharacterState]:
        """Each character's state at the tick to draw, by id."""
        tick = self.shown_tick(newest_tick)
        return {character: _state_at(track, tick) for character, track in self._tracks.items()}

    @property
    def _cycle_ticks(self) -> float:
        return max(self.settings.notify_interval_ms * self.settings.tick_rate / 1000, 1)


def _state_at(track: deque[Sample], tick: float) -> CharacterState:
    for (start, before), (end, after) in pairwise(track):
        if tick < end:
            share = max(tick - start, 0) / (end - start)
            motion = (a + (b - a) * share for a, b in zip(before[1:7], after[1:7], strict=True))
            turn = (after.yaw - before.yaw + 180) % 360 - 180
            yaw = (before.yaw + turn * share + 180) % 360 - 180
            return CharacterState._make((before.id, *motion, yaw))
    return track[-1][1]
