"""Damages valid inputs a little, as bytes, as text or as JSON data."""

import copy
import json
import math
import re
import struct

INTEGERS = (0, 1, 2, 3, 4, 16, 17, 64, 65, 127, 128, 255, 256, 65535, 65536, -1, -2)
INTEGERS += (2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53, 2**63 - 1, 2**63, 2**64, -(2**63))
FLOATS = (0.0, -0.0, 0.5, -1.5, 1e-45, 5e-324, 1e5, 2e6, 1e9, 3e38, -3e38, 1.7e308, -1.7e308)
FLOATS += (math.inf, -math.inf, math.nan)
TEXTS = ("", " ", "\0", "\n", "\x1b[2J", "\ud800", "é" * 40, "x" * 300, "%s{0}", "²", "a.b", "-1")
ODD_VALUES = (None, True, False, [], {}, [[]], [None], {"": {}}, 10**400, *TEXTS)
DEEP = "(nested deep)"  # stands for what json.dumps itself could not write
_TOKEN = re.compile(r'"[^"\n]*"|-?\d+(?:\.\d+)?|\w+')


def _rounds(random):
    return range(random.choice((1, 1, 1, 2, 3, 6)))


def mutate_bytes(random, data, keep_size=False):
    data = bytearray(data)
    for _ in _rounds(random):
        at, size = random.randrange(len(data) + 1), len(data)
        span = random.choice((1, 2, 4, 8, 20))
        match random.randrange(4 if keep_size else 8):
            case 0 if at < size:
                data[at] ^= 1 << random.randrange(8)
            case 1:
                data[at : at + span] = (random.choice(INTEGERS) % 256**span).to_bytes(
                    span, "little"
                )
            case 2 | 3:
                at -= at % random.choice((1, 2, 4))
                number = random.choice(FLOATS)
                is_narrow = not 3e38 < abs(number) < math.inf and random.random() < 0.7
                field = struct.pack("<f" if is_narrow else "<d", number)
                data[at : at + len(field)] = field
            case 4:
                del data[at:]
            case 5:
                del data[at : at + span]
            case 6:
                data[at:at] = data[at : at + span] * random.choice((1, 2, 50))
            case 7:
                data[at:at] = random.randbytes(span)
        if keep_size:
            del data[size:]
    return bytes(data)


def mutate_packet(random, packet):
    """Mostly the body, under a true size, so that it gets past the framing."""
    if random.random() < 0.15:
        return mutate_bytes(random, packet)
    body = mutate_bytes(random, packet[4:], keep_size=random.random() < 0.6)[:0xFF00]
    return struct.pack("<H", 4 + len(body)) + packet[2:4] + body


def mutate_text(random, text):
    """Swaps numbers, strings, words and lines, which XML and TOML often survive."""
    for _ in _rounds(random):
        if random.random() < 0.25 or not (tokens := list(_TOKEN.finditer(text))):
            lines = text.split("\n")
            at = random.randrange(len(lines))
            lines[at : at + random.randrange(2)] = random.choices(lines, k=random.randrange(3))
            text = "\n".join(lines)
            continue
        token = random.choice(tokens)
        nest = random.choice(("[", "{a=", "<a>", "a.")) * random.choice((1, 70, 2000))
        number = str(random.choice(INTEGERS + FLOATS))
        new = random.choice((number, number, random.choice(TEXTS), nest, random.choice(tokens)[0]))
        if token[0].startswith('"') and random.random() < 0.9:
            new = '"' + new.strip('"') + '"'
        text = text[: token.start()] + new + text[token.end() :]
    return text.encode(errors="surrogatepass")


def mutate_tree(random, tree):
    root = [copy.deepcopy(tree)]
    for _ in _rounds(random):
        places = list(_places(root))
        holder, key = random.choice(places)
        value, roll = holder[key], random.random()
        if roll < 0.1 and holder is not root:
            del holder[key]
        elif roll < 0.2:
            other, other_key = random.choice(places)
            holder[key] = copy.deepcopy(other[other_key])
        elif roll < 0.22:
            holder[key] = DEEP
        elif roll < 0.8 and type(value) in (int, float):
            holder[key] = random.choice(INTEGERS if type(value) is int and roll < 0.6 else FLOATS)
        elif roll < 0.8 and isinstance(value, str):
            holder[key] = _mutate_string(random, value)
        elif roll < 0.6 and isinstance(value, list):
            holder[key] = copy.deepcopy(random.choices(value or [0], k=random.randrange(5)))
        else:
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES + INTEGERS[:3]))
    return root[0]


def mutate_json(random, tree):
    if random.random() < 0.08:
        return mutate_bytes(random, json.dumps(tree).encode())
    depth = random.choice((70, 600, 20_000))
    text = json.dumps(mutate_tree(random, tree))
    return text.replace(f'"{DEEP}"', "[" * depth + "]" * depth).encode()


def _mutate_string(random, text):
    if re.fullmatch(r"([0-9a-f]{2}){4,}", text) and random.random() < 0.8:
        return mutate_packet(random, bytes.fromhex(text)).hex()
    return random.choice(TEXTS) + random.choice(("", text))


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], (dict, list)):
            yield from _places(holder[key])
