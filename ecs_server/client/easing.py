"""Hides corrections, such as a knock-back's, by showing the player glide to the right place."""

import math

from ecs_server.client.state import CharacterState

EASING_SECONDS = 0.3
LONGEST_EASED = 1500.0  # UU; a larger correction is shown at once


class Easing:
    """How far from its predicted place the player is shown. That shrinks to nothing."""

    def __init__(self) -> None:
        self._offset, self._since = (0.0, 0.0, 0.0), 0.0
        self._teleports: int | None = None

    def shown(self, state: CharacterState, now: float) -> CharacterState:
        """The predicted state, where it should be drawn."""
        share = min(max(1 - (now - self._since) / EASING_SECONDS, 0), 1) ** 2
        x, y, z = (at + away * share for at, away in zip(state[1:4], self._offset, strict=True))
        return state._replace(x=x, y=y, z=z)

    def correct(
        self, before: CharacterState, after: CharacterState, now: float, teleports: int | None
    ) -> None:
        """The prediction may have changed. `teleports` is the server's count, if it told it."""
        if teleports is not None and teleports != self._teleports:
            self._offset, self._teleports = (0.0, 0.0, 0.0), teleports
        elif before[1:4] != after[1:4]:
            shown = self.shown(before, now)
            offset = shown.x - after.x, shown.y - after.y, shown.z - after.z
            self._offset = offset if math.hypot(*offset) <= LONGEST_EASED else (0.0, 0.0, 0.0)
            self._since = now
