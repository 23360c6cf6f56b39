"""`admin`: sends one command to a running server. ecs_server/admin/commands.py declares them."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import MISSING, fields
from functools import partial
from typing import get_args

from ecs_server.admin.commands import (
    AdminCommand,
    NumberFlag,
    Positional,
    SecondsFlag,
    command_types,
)
from ecs_server.admin.errors import AdminError
from ecs_server.cli import flags
from ecs_server.cli.command import CliCommand
from ecs_server.cli.errors import BAD_USAGE, CommandError, reporting
from ecs_server.cli.output import print_safely


def _add_flags(parser: ArgumentParser) -> None:
    _add_server_address(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, command_type in command_types().items():
        purpose = command_type.purpose
        action = actions.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        _add_server_address(action)
        flags.add_game(action)
        flags.add_settings(action, "last_set")
        _add_fields(action, command_type)


def _add_server_address(parser: ArgumentParser) -> None:
    port = flags.whole_number(1, 65_535)
    parser.add_argument("--port", type=port, default=SUPPRESS, help="the game's (default: as set)")
    parser.add_argument("--host", default=SUPPRESS, help="the game's, if two servers share a port")


def _add_fields(parser: ArgumentParser, command_type: type[AdminCommand]) -> None:
    for field in fields(command_type):
        default = None if field.default is MISSING else field.default
        match get_args(field.type):
            case kind, Positional(metavar, meaning):
                convert = {} if kind is str else {"type": kind}
                argument = parser.add_argument(
                    field.name, default=default, metavar=metavar, help=meaning, **convert
                )
                # With nargs="?", older Pythons would refuse an optional one after a flag.
                argument.required = field.default is MISSING
            case _, SecondsFlag(meaning, most):
                seconds = partial(flags.seconds, most=most)
                parser.add_argument(f"--{field.name}", type=seconds, default=default, help=meaning)
            case _, NumberFlag(kind, meaning):
                parser.add_argument(f"--{field.name}", type=kind, default=default, help=meaning)
            case _:
                name = f"{command_type.__name__}.{field.name}"
                raise TypeError(f"{name} must be Annotated with a Positional or a flag")


def _run(arguments: Namespace) -> int:
    from ecs_server.admin.client import send_command
    from ecs_server.cli import loading

    given = vars(arguments)
    host, port = given.get("host"), given.get("port")
    if not port:
        network = loading.sources_of(arguments).without_game().network
        host, port = host or network.host, network.port
    if not port:
        raise CommandError("network.port is 0: give the server's port with --port", BAD_USAGE)
    command_type = command_types()[arguments.action]
    command = command_type(**{field.name: given[field.name] for field in fields(command_type)})
    with reporting(AdminError):
        print_safely(send_command(host, port, command))
    return 0


COMMAND = CliCommand(
    "admin", "act on the players of a server that runs on this machine", _run, _add_flags
)
