"""Effects, criticals and vetoes in a recording."""

from ecs_server import Game, Refused
from ecs_server.app.assembly import build_offline
from ecs_server.modules import combat, effects
from ecs_server.recording.replayer import Replayer
from ecs_server.runtime.bundle import GameBundle
from tests.support.rig import Rig, record

game = Game()
game.define("effects", "burn", seconds=1, damage=3, every_seconds=0.1, multiply={"speed": 0.5})


@game.system("after_movement", every=0.2)
def scorch(world):
    effects.apply(world, world.players().ids, "burn", sources=world.tick % 4)
    combat.damage(world, world.players().ids, 4, sources=1)


@game.veto(combat.Attack)
def by_chance(world, player, attack):
    if world.random.random() < 0.5:
        raise Refused("you fumble")


def test_a_replay_has_the_same_effects_and_hits(tmp_path):
    rules = {"enabled": True, "critical_chance": 0.5, "respawn_seconds": 0.2}
    rig = Rig(compact=True, game=game, start=False, combat=rules)
    recorder = record(rig.parts, tmp_path / "game.rec")
    rig.start_game()
    ada = rig.join()
    ada.play(1, 0, 30)
    for request in range(5):
        rig.run(0.4)
        ada.session.send("Attack", {"request": request, "target": 1, "seen_tick": 0})
    rig.configure(effects={"burn": {"seconds": 5, "damage": 1}})
    rig.run(0.5)
    recorder.close()
    replayer = Replayer(tmp_path / "game.rec", GameBundle(game), build_offline)
    while replayer.step():
        pass
    assert replayer.first_difference is None
    played, replayed = (
        effects.running_on(each.parts.world, each.parts.world.find(ada.id))
        for each in (rig, replayer)
    )
    assert played == replayed != []
