"""The tables of the settings, as arrays."""

from typing import Any

import numpy as np

from ecs_server import did_you_mean

from .definition import (
    Array,
    Attribute,
    Effect,
    EffectCatalog,
    attribute_names,
    id_of,
    shown_attributes,
)


class EffectTables:
    """Each array has a value for each kind of effect, in the order of the settings."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings
        self.tables: list[Effect] = [*settings.effects.values()]
        self.kinds = {name: kind for kind, name in enumerate(settings.effects)}
        self.names = np.array([*self.kinds], object)
        self.ids = np.array([*map(id_of, self.kinds)], np.uint32)
        self.kinds_by_id = {each: kind for kind, each in enumerate(self.ids.tolist())}
        names = attribute_names(settings)
        self.attributes = {name: index for index, name in enumerate(names)}
        self.ranges = [settings.attributes.get(name) or Attribute() for name in names]

        def each(key: str, dtype: type) -> Array:
            return np.array([getattr(table, key) for table in self.tables], dtype)

        def by_attribute(key: str, neutral: float) -> Array:
            values = [[getattr(t, key).get(name, neutral) for name in names] for t in self.tables]
            return np.array(values, np.float64).reshape(-1, len(names))

        self.add, self.multiply = by_attribute("add", 0), by_attribute("multiply", 1)
        self.damage, self.heal = each("damage", float), each("heal", float)
        self.every = np.where(self.damage + self.heal, each("every_seconds", float), np.inf)
        self.max_stacks, self.ends_on_death = each("max_stacks", int), each("ends_on_death", bool)
        self.saved, self.runs_offline = each("saved", bool), each("runs_offline", bool)
        self.shown = each("shown", bool)
        groups = ["", *(table.group for table in self.tables)]
        self.group = np.unique(groups, return_inverse=True)[1][1:]  # 0 for none
        shown = self.ids[self.shown], self.names[self.shown], each("harmful", bool)[self.shown]
        self.packet = EffectCatalog(
            shown[0].tolist(), shown[1].tolist(), shown[2].tolist(), shown_attributes(settings)
        )

    def kind_of(self, name: str) -> int:
        """Raises KeyError if there is no such effect."""
        if name not in self.kinds:
            raise KeyError(f"there is no [effects.{name}]{did_you_mean(name, self.kinds)}")
        return self.kinds[name]

    def index_of(self, attribute: str) -> int:
        """Raises KeyError if there is no such attribute."""
        if attribute not in self.attributes:
            hint = did_you_mean(attribute, self.attributes)
            raise KeyError(f"there is no [attributes.{attribute}]{hint}")
        return self.attributes[attribute]
