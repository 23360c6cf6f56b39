"""Walkable areas and NPCs' routes, for the page's overlays.

A frame that asks for the overlay `walkable` gets that field: a key that changes with each bake, and
is empty until there is one. For `paths` it gets a list of routes, each a list of [x, y, z].
"""

from collections.abc import Container
from itertools import pairwise
from typing import Any

import numpy as np

from ecs_server.navigation.navigator import Navigator
from ecs_server.web.level_feed import Pieces, encode

MOST_ROUTES = 200  # in a frame


class NavigationFeed:
    """Reads the navigator, and changes nothing that a game or a replay could notice."""

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator

    def overlays(self, space: int, names: Container[str]) -> dict[str, Any]:
        """The fields that these overlays add to a frame."""
        fields: dict[str, Any] = {}
        if "walkable" in names:
            version = self._navigator.overlay_version(space)
            fields["walkable"] = "" if version is None else str(version)
        if "paths" in names:
            points, counts = self._navigator.routes(space, MOST_ROUTES)
            rounded = np.rint(points).astype(np.int64).tolist()
            spans = pairwise([0, *np.cumsum(counts).tolist()])
            fields["paths"] = [rounded[start:end] for start, end in spans]
        return fields

    def walkable(self, space: int) -> Pieces:
        """The key and the `areas`, in the format of ecs_server.web.level_feed."""
        if (baked := self._navigator.overlay_areas(space)) is None:
            return encode({"key": ""}, {})
        version, areas = baked
        return encode({"key": str(version)}, {"areas": areas.astype("<f4", copy=False)})
