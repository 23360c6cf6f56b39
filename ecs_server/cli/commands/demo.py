"""`demo`: the server with something to look at: the browser view, walkers and a level."""

from argparse import Namespace

from ecs_server.cli import flags
from ecs_server.cli.command import SERVER_FLAGS, CliCommand
from ecs_server.cli.commands.serve import prepare_process, run_server

WALKERS, VALLEY_WALKERS = 300, 100
ROAM, VALLEY_ROAM = 7000.0, 3800.0  # UU; wide enough that walkers come into view and leave it
PLAIN_MESH = "map.mesh_preset=blender", 'map.mesh_axes=""', "map.mesh_scale=1"


def _run(arguments: Namespace) -> int:
    from ecs_server.cli import loading

    prepare_process()
    sources, bundle, settings = loading.load(arguments)

    from ecs_server.demo import DEMO_GAME, DEMO_MESH
    from ecs_server.levels.files import is_mesh_file

    level, walkers, roam = settings.map, WALKERS, ROAM
    if not (arguments.game or settings.simulation.game or level.file or level.heightmap):
        arguments.game, walkers, roam = DEMO_GAME, VALLEY_WALKERS, VALLEY_ROAM
        bundle = loading.load_bundle(arguments, sources)
        sources.overrides += [f"map.file={DEMO_MESH}", *PLAIN_MESH]
    elif is_mesh_file(level.file):
        roam = 0  # nothing says where its floors are, so they set out from the spawn points
    project = loading.LoadedProject(sources, bundle, sources.load(bundle.settings_model))
    walkers = walkers if arguments.simulate is None else arguments.simulate
    return run_server(arguments, project, walkers=walkers, web=True, roam=roam)


COMMAND = CliCommand(
    "demo",
    "run the server with the browser view and a crowd of walkers",
    _run,
    flags.add_serving,
    server_flags=SERVER_FLAGS,
)
