"""What a node's name and extras say that it is: collision, art, a door, or a marker."""

import json
import re
from typing import Any, Literal, NamedTuple

from ecs_server.levels.plan import LevelError
from ecs_server.levels.tiled.marks import Subject, is_true
from ecs_server.levels.tiled.usual import usual_start

MAX_NAME = 400  # characters that are searched for marks
COPY = re.compile(r"(\.\d{3,}| \(\d+\))+$")  # as Blender and Unity number their copies
UNREAL_COLLISION = re.compile(r"(?i)(?:UCX|UBX|USP|UCP)_(.+)")
COLLISION_ONLY = re.compile(r"(?i)(?:[-_$ ](?:conv)?colonly|(?:^|[-_ ])colli(?:sion|der)s?)_?\d*$")
ART_ONLY = re.compile(r"(?i)(?:^|[-_$ ])(?:art_?only|no[-_ ]?col(?:lision)?)_?\d*$")
IGNORED = re.compile(r"(?i)(?:[-_$](?:noimp|navmesh|occonly)|sky[-_ ]?(?:sphere|box|dome))\d*$")
DETAIL_LEVEL = re.compile(r"(?i)(.*_LOD)[1-9]$")
GODOT_SOLID = re.compile(r"(?i)[-$](?:conv)?col$")
OPEN = re.compile(r"(?i)-open$")
PREFIXED = re.compile(r"(?i)(door|region|prefab)[-_: ]+(.+)")
SUFFIXED = re.compile(r"(?i)(.+)-(door|region|prefab)")
NUMBERED = re.compile(r"(?<=\D)[-_ ]?\d+$")
OWN_KEYS = {"collision", "collision_only", "art_only", "ignore", "spawn", "region", "prefab"}
OWN_KEYS |= {"door", "class", "id"}

Kind = Literal["", "door", "spawn", "region", "prefab"]
Use = Literal["", "both", "collision", "art", "none"]  # of its triangles; "" is as its parent's


class NodeRole(NamedTuple):
    """What one node says of itself, and so of the nodes inside it."""

    use: Use = ""
    kind: Kind = ""
    name: str = ""  # of the door, region or prefab
    starts_open: bool = False
    category: str = ""  # a region's class
    key: str = ""  # a prefab's id, if the extras give one
    properties: dict[str, Any] = {}  # noqa: RUF012


def base_name(name: str) -> str:
    """Without the number that an editor gives to a copy."""
    return COPY.sub("", name.strip()[:MAX_NAME])


def role_by_name(name: str) -> NodeRole:
    """`name` is a base name."""
    if IGNORED.search(name):
        return NodeRole("none")
    use: Use = ""
    if match := UNREAL_COLLISION.match(name):
        use, name = "collision", re.sub(r"_\d\d$", "", match[1])
    elif match := ART_ONLY.search(name):
        use, name = "art", name[: match.start()]
    elif match := COLLISION_ONLY.search(name):
        use, name = "collision", name[: match.start()]
    elif match := GODOT_SOLID.search(name):
        use, name = "both", name[: match.start()]
    name, starts_open = OPEN.subn("", name)
    if match := PREFIXED.fullmatch(name):
        word, rest = match.groups()
    elif match := SUFFIXED.fullmatch(name):
        rest, word = match.groups()
    elif name.lower() == "door":
        word = rest = name
    else:
        is_start = usual_start(Subject("object", name.removeprefix("info_"), "", {})).marked
        return NodeRole(use, "spawn" if is_start else "")
    if word.lower() == "prefab":
        return NodeRole(use, "prefab", NUMBERED.sub("", rest))
    return NodeRole(use, "door" if word.lower() == "door" else "region", rest, bool(starts_open))


def with_extras(role: NodeRole, name: str, extras: dict[str, Any]) -> NodeRole:
    """Extras win over the name. Raises LevelError."""
    own = {key.strip().lower(): value for key, value in extras.items()}
    use, kind, named = role.use, role.kind, role.name
    if "collision" in own:
        is_only = str(own["collision"]).strip().lower() == "only"
        use = "collision" if is_only else "both" if is_true(own["collision"]) else "art"
    uses: dict[str, Use] = {"collision_only": "collision", "art_only": "art", "ignore": "none"}
    for key, marked in uses.items():
        if is_true(own.get(key)):
            use = marked
    kinds: tuple[Kind, ...] = "door", "spawn", "region", "prefab"
    for each in kinds:
        if is_true(value := own.get(each)):
            is_name = isinstance(value, str) and value.strip().lower() not in ("", "true")
            default = role.name if role.kind == each else name
            kind, named = each, str(value).strip() if is_name else default
        elif each in own and kind == each:
            kind = ""
    if not kind:
        return NodeRole(use)
    properties = {k: v for k, v in extras.items() if k.strip().lower() not in OWN_KEYS}
    try:
        json.dumps(properties, allow_nan=False)
    except ValueError:
        raise LevelError("a property is not a finite number") from None
    starts_open = is_true(own.get("open", role.starts_open))
    category, key = (str(own.get(each, "")).strip() for each in ("class", "id"))
    return NodeRole(use, kind, named, starts_open, category, key, properties)
