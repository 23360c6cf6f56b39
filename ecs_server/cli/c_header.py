"""Writes a C header for a game's packets and columns. See docs/reference/c-client.md."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ecs_server.cli.c_names import CNames
from ecs_server.cli.c_types import CType, CTypes, block, struct_definition
from net.protocol.manifest import column_bytes, manifest_of

_COLUMN_TYPES = {  # the C type and its bytes on the wire
    "bool": ("bool", 1),
    "f32": ("float", 4),
    "f64": ("double", 8),
    **{f"i{8 * size}": (f"int{8 * size}_t", size) for size in (1, 2, 4, 8)},
    **{f"u{8 * size}": (f"uint{8 * size}_t", size) for size in (1, 2, 4, 8)},
}
_RECORDS = {"viewers": "of->public_record", "owner": "of->private_record"}


class _PacketNames(NamedTuple):
    struct: str
    id: str
    encode: str
    decode: str


def c_header(schema: dict[str, Any]) -> str:
    """The header's text, from the schema that `schema_of` returns, or a `narrowed` one."""
    names, packets = CNames(), schema["packets"]
    named = [_name_packet(packet, names) for packet in packets]  # they have first choice
    types = CTypes(names)
    members = [types.members(packet["fields"]) for packet in packets]
    manifest = (f"{_string(entry)}," for entry in manifest_of(schema))
    parts = [
        "/* A game's packets and columns. Made by `python -m ecs_server c-header`: do not edit. */"
        "\n#ifndef ECS_GAME_H\n#define ECS_GAME_H",
        '#include "ecs_wire.h"',
        *([f'#define GAME_SCHEMA_HASH "{schema["hash"]}"'] if "hash" in schema else []),
        f"static const char *const GAME_MANIFEST[] = {block(*manifest, 'NULL')};",
        *types.definitions,
        *(part for each in zip(packets, named, members, strict=True) for part in _packet(*each)),
        *_components(schema, names),
        *_effects(schema, names),
        "#endif\n",
    ]
    return "\n\n".join(parts)


def _string(text: str) -> str:
    """In octal where it is not ASCII, since compilers differ on a source file's encoding."""
    return '"' + "".join(chr(b) if b < 128 else f"\\{b:03o}" for b in text.encode()) + '"'


def _name_packet(packet: dict[str, Any], names: CNames) -> _PacketNames:
    struct = names.claim(f"game_{packet['name']}")
    return _PacketNames(struct, *(names.claim(f"{struct}_{e}") for e in _PacketNames._fields[1:]))


def _packet(packet: dict[str, Any], names: _PacketNames, fields: dict[str, CType]) -> Iterator[str]:
    struct, packet_id, encode, decode = names
    unused = [] if fields else ["(void)packet;"]

    yield f"enum {{ {packet_id} = {packet['id']} }};"
    yield struct_definition(struct, fields)
    if packet["from_client"]:
        yield (
            f"static inline size_t {encode}(const {struct} *packet, uint8_t *buffer, size_t size) "
        ) + block(
            f"ecs_writer out = ecs_begin_packet(buffer, size, {packet_id});",
            *unused,
            *(f"{kind.write}(&out, packet->{name});" for name, kind in fields.items()),
            "return ecs_end_packet(&out);",
        )
    yield (
        f"static inline bool {decode}({struct} *packet, const uint8_t *body, size_t size) "
    ) + block(
        "ecs_reader in = ecs_reader_of(body, size);",
        *unused,
        *(f"packet->{name} = {kind.read}(&in);" for name, kind in fields.items()),
        "return !in.failed;",
    )


def _components(schema: dict[str, Any], names: CNames) -> Iterator[str]:
    for audience, record in _RECORDS.items():
        yield from _columns(schema["columns"][audience], record, names)
    found_by: dict[str, str] = {}
    for audience, components in schema.get("optional", {}).items():
        fixed_size = sum(map(column_bytes, schema["columns"][audience]))
        for each in components:
            find = f"ecs_component({_RECORDS[audience]}, {fixed_size}, {each['tag']})"
            found_by.setdefault(each["name"], find)  # in the public record, if it is in both
            yield from _columns(each["columns"], f"ecs_rest({find})", names)
    for name, find in found_by.items():
        has = names.claim(f"game_has_{name}")
        yield f"static inline bool {has}(const ecs_character *of) " + block(
            f"return !{find}.failed;"
        )


def _effects(schema: dict[str, Any], names: CNames) -> Iterator[str]:
    """The library reads the effects module's components, if it is told where they begin."""
    if all(packet["name"] != "EffectCatalog" for packet in schema["packets"]):
        return
    public, private = (sum(map(column_bytes, schema["columns"][to])) for to in _RECORDS)
    yield (
        f"static inline size_t {names.claim('game_effects')}(const ecs_client *client, double now,"
        "\n        const ecs_character *of, ecs_effect *effects, size_t capacity) "
    ) + block(f"return ecs_effects(client, now, of, {public}, effects, capacity);")
    yield (
        f"static inline bool {names.claim('game_attribute')}(const ecs_client *client, "
        "const char *name, float *value) "
    ) + block(f"return ecs_attribute(client, {private}, name, value);")


def _columns(columns: list[dict[str, Any]], source: str, names: CNames) -> Iterator[str]:
    """`source` is C for the bytes that begin with these columns."""
    offset = 0
    for column in columns:
        reader = names.claim(f"game_{column['name'].replace('.', '_')}")
        c_type, size = _COLUMN_TYPES[column["type"]]
        parameters, index, length = "const ecs_character *of", "0", column["length"] or 1
        if column["length"]:
            parameters, index = f"{parameters}, size_t index", "index"
            yield f"enum {{ {names.claim(f'{reader}_length')} = {length} }};"
        place = f"{source}, {offset}, {size}, {index}, {length}"
        yield f"static inline {c_type} {reader}({parameters}) " + block(
            f"ecs_reader in = ecs_column({place});", f"return ecs_read_{column['type']}(&in);"
        )
        offset += size * length
