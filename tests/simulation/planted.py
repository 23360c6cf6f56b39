"""Bugs for the simulator to catch. Each takes pytest's monkeypatch."""

from dataclasses import replace

import numpy as np

from ecs.abilities import revisions
from ecs.components import InputQueue, Pace
from ecs.lights import LightView
from ecs_server.app.assembly import network
from ecs_server.client.sealing import Sealing
from ecs_server.client.view import InterpolatedView
from ecs_server.cluster.moves.parcels import Parcels
from ecs_server.core.core import Core
from ecs_server.core.handover import Handover
from ecs_server.game.registry import CharacterRegistry
from ecs_server.game.storage.tables import LightTable
from ecs_server.handover import entities as handed_over
from ecs_server.levels.door_states import DoorStates
from ecs_server.levels.spaces import SpaceLevels
from ecs_server.modules import interactions
from ecs_server.modules.effects import saving, state, ticking
from ecs_server.modules.inventory import operations
from ecs_server.modules.monsters import attacks, chasing, life, roaming
from ecs_server.navigation.baked_level import BakedLevel
from ecs_server.navigation.bakes import Bakes
from ecs_server.navigation.navigator import Navigator
from ecs_server.persistence.committer import Committer
from ecs_server.persistence.saver import Saver
from ecs_server.recording.recorder import Recorder
from ecs_server.runtime.lasting_loader import LastingLoader
from ecs_server.runtime.leaves import PlayerLeaves
from ecs_server.runtime.tasks import Tasks
from ecs_server.store import score_index, world_records
from net.gateway import Gateway
from net.protocol.batch import KEY_ID_AT
from net.replication.compact_lights import LightEncoder
from net.sealing import slots
from net.sealing.keyring import KeyRing
from net.session.key_service import KeyService
from net.session.level_service import LevelService
from net.session.reliable_queue import ReliableQueue
from net.session.resuming import ResumeState, ResumeTable
from net.session.sessions import Sessions
from net.session.state import SessionState, TokenTable
from net.session.unreliable_queue import UnreliableQueue
from systems import movement
from systems.replication import Backlog, Replication
from systems.spatial import ranks

BUGS, CROWD_BUGS, SAVING_BUGS = {}, {}, {}  # each with the invariant that it breaks
MESH_BUGS, NAVIGATION_BUGS = {}, {}
EFFECTS_BUGS, DIALOG_BUGS = {}, {}
ABILITY_BUGS = {}
MONSTER_BUGS = {}
SEALING_BUGS = {}
RESTART_BUGS = {}
CODE_BUGS = {}
RESUMING_BUGS = {}


def breaks(invariant, among=BUGS):
    def declare(bug):
        among[bug] = invariant
        return bug

    return declare


def _nothing(*arguments):
    return None


@breaks("seals", SEALING_BUGS)
def the_server_forgets_what_it_opened(patch):
    def open_(ring, batch):
        ring._openers[0].table[:64, slots.SEEN : slots.FUNCTION] = 0
        return remembering(ring, batch)

    remembering = KeyRing.open
    patch.setattr(KeyRing, "open", open_)


@breaks("seals", SEALING_BUGS)
def the_client_forgets_what_it_opened(patch):
    patch.setattr(Sealing, "_note_opened", _nothing)


@breaks("nonces", SEALING_BUGS)
def the_servers_counters_begin_again_on_each_tick(patch):
    def seal(ring, batch):
        ring.sealer.table[:64, slots.COUNTER : slots.SEEN] = 0
        return counting(ring, batch)

    counting = KeyRing.seal
    patch.setattr(KeyRing, "seal", seal)


@breaks("amplifying", SEALING_BUGS)
def a_sealed_datagram_binds_its_address_unchallenged(patch):
    def decode(gateway, batch, now):
        challenging(gateway, batch, now)
        state = gateway._entities[SessionState]
        for address in batch.peer:
            key_id = address.view(np.uint32)[KEY_ID_AT // 4]
            state.address[(state.key_id == key_id) & (key_id > 0)] = address

    challenging = Gateway.decode
    patch.setattr(Gateway, "decode", decode)


@breaks("leaks", SEALING_BUGS)
def keys_outlive_their_session(patch):
    patch.setattr(KeyService, "revoke", _nothing)


@breaks("modifiers", EFFECTS_BUGS)
def the_last_effect_leaves_its_modifiers_behind(patch):
    def add_up(self):
        rows = np.concatenate(self.running.changed)
        self.running.changed = [rows[np.isin(rows, self.running.row)]]
        whole(self)

    whole = state.EffectState.add_up
    patch.setattr(state.EffectState, "add_up", add_up)


@breaks("modifiers", EFFECTS_BUGS)
def saved_effects_do_not_come_back(patch):
    patch.setattr(saving, "_restore", _nothing)


@breaks("views", EFFECTS_BUGS)
def clients_are_not_shown_effects(patch):
    patch.setattr(ticking, "show_effects", _nothing)


@breaks("dialogs", DIALOG_BUGS)
def a_double_click_chooses_twice(patch):
    patch.setattr(interactions.Interacting, "add", _nothing)


@breaks("dialogs", DIALOG_BUGS)
def anything_is_within_reach(patch):
    patch.setattr(interactions, "within_reach", lambda world, _, target, __: world.entity(target))


@breaks("views", DIALOG_BUGS)
def a_second_click_gets_no_answer(patch):
    patch.setattr(interactions, "refuse_interaction", _nothing)


@breaks("leaderboard")
def saves_leave_the_index_behind(patch):
    patch.setattr(score_index, "update", _nothing)


@breaks("finite")
def a_wild_yaw_overflows(patch):
    def run(system, entities):
        with np.errstate(all="ignore"):
            inputs = entities[InputQueue].inputs
            inputs["yaw"] = inputs["yaw"] * 2 / 2
        move(system, entities)

    move = movement.Movement.run
    patch.setattr(movement.Movement, "run", run)


@breaks("walls")
def the_server_walks_a_thinner_capsule(patch):
    body_of = movement.body_of
    patch.setattr(movement, "body_of", lambda settings: body_of(settings)._replace(radius=5.0))


@breaks("walls")
def a_new_level_leaves_characters_where_they_are(patch):
    replace = SpaceLevels.replace

    def without_settling(places, levels):
        with patch.context() as meanwhile:
            meanwhile.setattr(SpaceLevels, "resettle", _nothing)
            replace(places, levels)

    patch.setattr(SpaceLevels, "replace", without_settling)


@breaks("walls", MESH_BUGS)
def a_door_closes_on_characters(patch):
    patch.setattr(DoorStates, "_settle_near", _nothing)


@breaks("views", MESH_BUGS)
def clients_are_not_told_of_doors(patch):
    patch.setattr(LevelService, "announce_doors", _nothing)


@breaks("corrections", ABILITY_BUGS)
def a_reload_applies_to_inputs_on_their_way(patch):
    patch.setattr(revisions, "GRACE_SECONDS", -1)


@breaks("gain", ABILITY_BUGS)
@breaks("credit")
def credit_grows_twice_as_fast(patch):
    patch.setattr(movement, "CREDIT_RATE", 2.0)


@breaks("views")
def a_client_never_forgets_anyone(patch):
    patch.setattr(InterpolatedView, "leave", _nothing)


@breaks("views")
def new_settings_are_not_announced(patch):
    patch.setattr(Sessions, "announce_settings", _nothing)


@breaks("views")
def a_light_entitys_news_is_not_repeated(patch):
    def encode(encoder, entities, rows, *others):
        entries = until_acknowledged(encoder, entities, rows, *others)
        if entities.has(LightView):
            entities[LightView].pending["sent"][rows] = -1  # as if any acknowledgement would do
        return entries

    until_acknowledged = LightEncoder.encode
    patch.setattr(LightEncoder, "encode", encode)


@breaks("views")
def writes_to_light_entities_go_unnoticed(patch):
    patch.setattr(LightTable, "note_access", _nothing)


@breaks("views")
def piles_rank_before_players(patch):
    patch.setattr(ranks, "tier_of", lambda priority: 60 + priority)


@breaks("effects")
def unreliable_packets_are_never_sent(patch):
    patch.setattr(UnreliableQueue, "deliver", _nothing)


@breaks("items")
def a_pile_outlasts_being_picked_up(patch):
    patch.setattr(operations, "remove_pile", _nothing)


@breaks("items")
def a_quick_return_loads_what_the_store_has(patch):
    patch.setattr(Saver, "latest", lambda saver, loaded: loaded.saved)


@breaks("counters")
def dispatched_snapshots_are_not_counted(patch):
    def dispatch(replication, world):
        turns = world[Backlog].pending_turns
        replication.counts.pending -= int(np.count_nonzero(turns == 1))
        turns -= turns > 0

    patch.setattr(Replication, "_dispatch", dispatch)


@breaks("leaks")
def a_leavers_row_is_kept(patch):
    patch.setattr(CharacterRegistry, "despawn", _nothing)


@breaks("leaks")
def tokens_are_never_revoked(patch):
    patch.setattr(TokenTable, "revoke", _nothing)


@breaks("leaks")
def the_reliable_queue_keeps_what_it_has_delivered(patch):
    patch.setattr(ReliableQueue, "_release", lambda mailbag, *limits, **named: None)


@breaks("protocol")
def the_games_packets_are_unknown(patch):
    protocol_of = network.protocol_of
    patch.setattr(network, "protocol_of", lambda game: protocol_of(game)._replace(accepted={}))


@breaks("crash")
def a_handler_raises(patch):
    patch.setattr(operations, "take", lambda bag, slot, count: bag.count[slot + 99])


@breaks("budget", CROWD_BUGS)
def waiting_packets_are_all_handled_at_once(patch):
    def work(core, now):
        core._budget.renew(np.inf, 0)
        within_budget(core, now)

    within_budget = Core.work
    patch.setattr(Core, "work", work)


@breaks("replay", CROWD_BUGS)
def the_budget_is_not_recorded(patch):
    patch.setattr(Recorder, "_note_limit", _nothing)


@breaks("answers", CROWD_BUGS)
def a_waiting_packet_is_lost(patch):
    def serve_next(sessions, now):
        next(iter(sessions.waiting)).next_packet = None
        return in_turn(sessions, now)

    in_turn = Sessions.serve_next
    patch.setattr(Sessions, "serve_next", serve_next)


@breaks("atomic", SAVING_BUGS)
def a_commit_leaves_out_the_records(patch):
    patch.setattr(world_records, "write", _nothing)


@breaks("durable", SAVING_BUGS)
def a_lost_commit_counts_as_made(patch):
    async def settle(self, numbers):
        return [""] * len(numbers)

    patch.setattr(Committer, "settle", settle)


@breaks("lasting", SAVING_BUGS)
def nobody_takes_over_a_dead_nodes_entities(patch):
    patch.setattr(LastingLoader, "_ours_to_load", lambda self: [])


@breaks("reloads", CODE_BUGS)
def timers_keep_the_old_code(patch):
    patch.setattr(Tasks, "renew", _nothing)


@breaks("views", CODE_BUGS)
def columns_move_on_the_wire(patch):
    def change_layouts(gateway, layouts):
        in_place(
            gateway, type(layouts)(*(each._replace(sources=each.sources[:0]) for each in layouts))
        )

    in_place = Gateway.change_layouts
    patch.setattr(Gateway, "change_layouts", change_layouts)


@breaks("strikes", MONSTER_BUGS)
def a_monster_is_ready_as_soon_as_it_has_struck(patch):
    def attack(monsters, rows, *more):
        monsters.state.ready_at[rows] = 0
        attacks.attack(monsters, rows, *more)

    patch.setattr(chasing, "attack", attack)


@breaks("loot", MONSTER_BUGS)
def a_body_drops_again_as_it_is_laid_down(patch):
    def lay_down(monsters, rows):
        once(monsters, rows)
        monsters.world.later(0, life.drop_from_table, monsters.world, "coin", (0, 0, 0))

    once = life._lay_down
    patch.setattr(life, "_lay_down", lay_down)


@breaks("once", RESUMING_BUGS)
def what_a_client_missed_is_not_sent_again(patch):
    def begin(table, row, claim):
        state, (offer, *_) = whole(table, row, claim)
        return state, [offer]

    whole = ResumeTable.begin
    patch.setattr(ResumeTable, "begin", begin)


@breaks("once", RESUMING_BUGS)
def a_move_forgets_how_many_packets_were_handled(patch):
    whole = ResumeState.export
    patch.setattr(ResumeState, "export", lambda state: replace(whole(state), handled=0))


@breaks("tokens", RESUMING_BUGS)
def old_tokens_stay_good(patch):
    def set_digests(table, state, digests):
        replacing(table, state, state.digests + digests if digests else [])

    replacing = ResumeTable._set_digests
    patch.setattr(ResumeTable, "_set_digests", set_digests)


@breaks("kept", RESUMING_BUGS)
def a_lost_player_is_not_sent_again(patch):
    def send_once(parcels, digest, node):
        send(parcels, digest, node)
        parcels.by_digest.pop(digest, None)

    send = Parcels.send
    patch.setattr(Parcels, "send", send_once)


@breaks("copies", RESUMING_BUGS)
def a_player_who_moves_stays_behind_too(patch):
    patch.setattr(PlayerLeaves, "_remove", lambda leaves, row: leaves.removing.emit(row))


@breaks("homes", MONSTER_BUGS)
def nobody_gets_home(patch):
    patch.setattr(roaming, "_come_home", _nothing)


@breaks("ways", NAVIGATION_BUGS)
def a_new_level_keeps_the_old_bake(patch):
    reload = Bakes.follow_reloads
    patch.setattr(Bakes, "follow_reloads", lambda bakes: bakes.finished or reload(bakes))


@breaks("orders", NAVIGATION_BUGS)
def the_game_is_not_told(patch):
    patch.setattr(Navigator, "_report", _nothing)


@breaks("replay", NAVIGATION_BUGS)
def the_budget_follows_the_machines_speed(patch):
    def tick(level, entities, rows, walls, budget):
        return by_work(level, entities, rows, walls, next(speeds))

    by_work, speeds = (
        BakedLevel.tick,
        iter(np.random.default_rng(0).integers(2, 50, 99_999).tolist()),
    )
    patch.setattr(BakedLevel, "tick", tick)


@breaks("handover", RESTART_BUGS)
def a_restart_leaves_a_column_behind(patch):
    patch.delitem(handed_over.OF_CHARACTERS, Pace)


@breaks("transactions", RESTART_BUGS)
def a_restart_does_not_wait_for_the_store(patch):
    patch.setattr(Handover, "settle", lambda self, patient: True)
