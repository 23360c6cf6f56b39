"""What only the C# client has: its events, its sockets, its TLS, its memory and its interop."""

import os
import re
import socket
import ssl
import struct
import time

import pytest

from ecs.components import Control
from ecs_server.game.schema import schema_of
from ecs_server.generate import generate
from ecs_server.modules import effects
from net.protocol import wire
from tests.clients.c import build as c
from tests.clients.conformance import game as conformance
from tests.clients.conformance.scenes import game_rig, welcome
from tests.clients.conformance.test_levels import rough
from tests.clients.conftest import PATIENT
from tests.clients.cpp.test_layer import saying_goodbye
from tests.clients.csharp.build import HERE, RUNTIME, build
from tests.clients.drivers.session import DrivenPlayer
from tests.ecs_server.generate import awkward
from tests.support import spells
from tests.support.paths import ROOT
from tests.support.running import RunningServer, eventually
from tests.support.sealing import self_signed

# C#'s keywords, and what .NET, the library and the generated code have named.
WORDS = """
    abstract as base bool byte case catch checked class const default delegate event fixed in int
    interface internal is lock namespace new null object operator out override params readonly ref
    sealed string struct this typeof unsafe using var void async await dynamic global record value
    value__ get_id __arglist r w it n who id read write of equals finalize get_type get_hash_code
    to_string memberwise_clone reference_equals system ecs_server ecs_game game_schema nullable
    packet packet_text packet_list packet_reader i_packet i_record server_vector3 character columns
""".split()  # noqa: SIM905
REFUSED = "the server's certificate was refused: it"


def schema_of_words():
    members = {"enum": "Enum", "members": {each: n for n, each in enumerate(WORDS)}}
    fields = [{"name": each, "type": "int"} for each in WORDS]
    fields.append({"name": "enum", "type": {"list": {"optional": members}}})
    packets = [{"id": 1024, "name": "Fields", "fields": fields}]
    packets += [
        {"id": n, "name": name, "fields": fields} for n, name in enumerate(WORDS[-22:], 1025)
    ]
    columns = [{"name": f"A.{each}", "type": "u8", "length": None} for each in WORDS]
    columns += [{"name": f"{each}.{each}", "type": "bool", "length": 2} for each in WORDS]
    return {
        "packets": [each | {"from_client": True} for each in packets],
        "columns": {"viewers": columns, "owner": []},
    }


@pytest.fixture(scope="module")
def check(program):
    schemas = {
        "EcsGame": c.schema_with_modules(conformance.game),
        "Awkward": schema_of(awkward.game),
        "Effects": schema_of(effects.game),
        "Keywords": schema_of_words(),
    }
    generated = {
        name: generate("csharp", schema).replace("namespace EcsGame\n", f"namespace {name}\n")
        for name, schema in schemas.items()
    }
    command = build(program, "Checks", *HERE.glob("Checks*.cs"), **generated)
    return lambda *given, **options: c.run(*command, *map(str, given), **options)


@pytest.mark.parametrize(
    "case",
    [
        *("BadOptions", "BadValues", "SlowStream", "PlainLogin", "JoinTimeout", "AsyncFailures"),
        *("HandlerThatThrows", "HandlerThatDisposes", "KeptPacket", "Axes"),
    ],
)
def test_over_a_transport_of_the_games_own(check, case):
    cast = spells.game.packets[spells.Cast].encode(vars(spells.SAMPLE))
    check(case, input=welcome() + 3 * cast)


def test_a_steady_frame_allocates_nothing(check, server):
    assert check("SteadyFrames", server.port, "plain") == "0"
    eventually(lambda: server.metric("ecs_sessions") == 0)


@pytest.mark.slow
def test_a_steady_frame_allocates_nothing_over_tls(check, certificates, tmp_path):
    (tmp_path / "served.py").write_text(
        f"import sys; sys.path.append({str(ROOT)!r})\nfrom {conformance.__name__} import game"
    )
    root, flags = certificates["root"], ["--game", "served.py"]
    settings = *PATIENT, f"tls.certificate={root}", "world.spawn_half_extent=0"
    with RunningServer(*settings, flags=flags, cwd=tmp_path) as server:
        assert check("SteadyFrames", server.port, root.with_suffix(".crt")) == "0"
        eventually(lambda: server.metric("ecs_sessions") == 0)


@pytest.mark.slow
def test_ten_thousand_frames_on_hills_match_the_server_to_the_bit(driver_of):
    rig = game_rig(rough(2))
    player = DrivenPlayer(rig, driver_of("CSharp"))
    player.wander(85, fps=120)
    assert rig.world[Control].sequence[player.entity.row] >= 10_000
    assert player.status.corrections == 0


def test_every_type_and_awkward_name_makes_the_round_trip(check):
    packet = awkward.game.packets[awkward.Switch].encode(vars(awkward.SAMPLE))
    assert check("EchoAwkward", input=packet[wire.HEADER.size :]) == packet.hex()


def test_keywords_may_name_packets_fields_members_and_columns(check):
    body = struct.pack(f"<{len(WORDS)}qHBi", *range(len(WORDS)), 1, 1, 3)
    assert check("EchoKeywords", input=body) == wire.packet(1024, body).hex()


def test_calls_are_blittable_and_callbacks_static_and_marked_for_il2cpp(check):
    check("CallsAndCallbacks")


def test_it_uses_no_reflection_or_dynamic_code(check):
    used = check("TypesUsed").split()
    banned = re.compile(r"Reflection|Activator|Expressions|Microsoft\.CSharp|CallSite")
    assert "System.Net.Security.SslStream" in used
    of_an_indexer = "System.Reflection.DefaultMemberAttribute"
    assert list(filter(banned.search, used)) == [of_an_indexer]


def test_its_structs_are_laid_out_as_the_headers(check, program):
    claims = [f'_Static_assert({each}, "{each}");' for each in check("Layouts").splitlines()]
    assert len(claims) > 100
    options = *c.INCLUDES, "-include", "ecs_client.h", "-fsyntax-only", "-xc", "-"
    c.run(program("cc", "gcc"), *options, input="\n".join(claims).encode())


def test_it_looks_up_a_name_and_hears_the_servers_last_words(check):
    with saying_goodbye() as port:
        assert check("Connect", "localhost", port, "plain") == "goodbye"


def test_it_says_why_it_cannot_connect(check):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        said = check("Connect", "127.0.0.1", port, "plain")
    assert said.startswith(f"cannot connect to 127.0.0.1 on port {port}: Connection refused")


@pytest.fixture(scope="module")
def certificates(program):
    """Each file has a certificate for 127.0.0.1 and its key. Both roots have the same name."""
    openssl = program("openssl")
    made = {name: self_signed(openssl, c.scratch_folder()) for name in ("root", "other root")}
    for name, days in ("issued", "2"), ("expired", "0"):  # newer OpenSSL refuses -1
        made[name] = (folder := c.scratch_folder()) / "both.pem"
        request = "req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=leaf"
        request += " -keyout key.pem -addext subjectAltName=IP:127.0.0.1"
        asked = c.run(openssl, *request.split(), cwd=folder).encode()
        issue = "x509", "-req", "-copy_extensions", "copy", "-days", days, "-CA", made["root"]
        issued = c.run(openssl, *issue, input=asked)
        made[name].write_text(issued + (folder / "key.pem").read_text())
    for name in made:
        c.run(openssl, "x509", "-in", made[name], "-out", made[name].with_suffix(".crt"))
    time.sleep(1)  # a certificate is valid through its last second
    return made


def connect(check, host, served, trusted, **options):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(served)
    with saying_goodbye(tls) as port:
        return check("Connect", host, port, trusted, **options)


@pytest.mark.parametrize(
    ("served", "pinned", "outcome"),
    [
        ("issued", ("root", "issued"), "goodbye"),
        ("other root", ("root",), f"{REFUSED} is not one of those pinned"),
        ("issued", ("root",), f"{REFUSED} is not one of those pinned"),
        ("expired", ("expired",), f"{REFUSED} has expired, or is not yet valid"),
    ],
    ids=["one of two", "a look-alike", "only its issuer", "expired"],
)
def test_tls_takes_just_a_pinned_certificate(check, certificates, served, pinned, outcome):
    files = ",".join(str(certificates[each].with_suffix(".crt")) for each in pinned)
    assert connect(check, "127.0.0.1", certificates[served], files).endswith(outcome)


@pytest.mark.skipif(RUNTIME != "dotnet", reason="Mono keeps its roots in a store of its own")
@pytest.mark.parametrize(
    ("host", "root", "outcome"),
    [
        ("127.0.0.1", "root", "goodbye"),
        ("localhost", "root", f"{REFUSED} is for another name"),
        ("127.0.0.1", "other root", f"{REFUSED} is not trusted, or has expired"),
    ],
    ids=["trusted", "another name", "another root's"],
)
def test_tls_checks_the_name_and_the_systems_roots(check, certificates, host, root, outcome):
    roots = os.environ | {
        "SSL_CERT_FILE": certificates[root].with_suffix(".crt"),
        "SSL_CERT_DIR": "",
    }
    assert connect(check, host, certificates["issued"], "system", env=roots).endswith(outcome)


def test_tls_never_falls_back(check):
    with saying_goodbye() as port:
        assert "TLS failed; the server may not use it" in check(
            "Connect", "127.0.0.1", port, "system"
        )
