"""The second stage of a server: what is saved, and how."""

from ecs_server.accounts.login import Accounts
from ecs_server.app.assembly.base import BaseStage
from ecs_server.persistence.character_states import CharacterStates
from ecs_server.persistence.committer import Committer
from ecs_server.persistence.documents import Documents
from ecs_server.persistence.drafts import EntityValues
from ecs_server.persistence.lasting.saver import LastingSaver
from ecs_server.persistence.lasting.states import LastingStates
from ecs_server.persistence.leaderboards import Leaderboards
from ecs_server.persistence.loaded_records import LoadedRecords
from ecs_server.persistence.parties import Parties
from ecs_server.persistence.saved_abilities import SavedAbilities
from ecs_server.persistence.saved_instances import SavedInstances
from ecs_server.persistence.saved_levels import SavedLevels
from ecs_server.persistence.saver import Saver
from ecs_server.persistence.transactions import Transactions
from ecs_server.store.interface import Store, no_store

NO_STORE = "nodes can save only in a store that they share: set store.url to a PostgreSQL one"


class SavingStage:
    """The parts that talk to the store, and need no other node."""

    def __init__(
        self,
        base: BaseStage,
        accounts: Accounts | None,
        guests_store: Store | None,
        is_node: bool,
        replays_accounts: bool,
    ) -> None:
        game, entities, registry = base.game, base.entities, base.registry
        calls, tasks = base.calls, base.tasks
        self.account_store = accounts.store if accounts else None
        self.has_store = bool(self.account_store or guests_store)
        self.store = store = self.account_store or guests_store or no_store(NO_STORE)

        # Players.
        self.documents = documents = Documents(entities)
        self.saved_levels = SavedLevels(entities, base.levels)
        self.saved_instances = SavedInstances(entities, base.levels, base.instances)
        self.saved_abilities = SavedAbilities(entities, base.abilities)
        self.states = states = CharacterStates(
            entities,
            base.characters,
            game,
            documents,
            self.saved_levels,
            self.saved_instances,
            self.saved_abilities,
        )
        self.saver = saver = Saver(
            lambda batch: calls.run_job(store.save, batch),
            shares_store=is_node,
            entities=entities,
            registry=registry,
            states=states,
            documents=documents,
            scheduler=tasks,
            steps=base.steps,
        )
        self.leaderboards = Leaderboards(
            game,
            store if accounts or replays_accounts else None,
            entities=entities,
            registry=registry,
            states=states,
            saver=saver,
            jobs=calls,
            scheduler=tasks,
        )

        # The rest of the world.
        self.records = LoadedRecords(
            store, is_node, documents.limits, game.document_migrations, calls, tasks
        )
        self.lasting = lasting = LastingStates(game, base.characters, base.lights, documents)
        self.lasting_saver = LastingSaver(
            store, entities, registry, base.players, lasting, calls, tasks
        )

        # Transactions.
        characters = EntityValues(base.characters, game.components.values())
        lights = EntityValues(base.lights, game.components.values())
        self.transactions = Transactions(characters, documents, states.columns, saver, tasks)
        self.parties = Parties(entities, characters, lights, documents, states, saver, lasting)
        self.committer = Committer(store, calls, tasks)

        def adopt_code(_: object) -> None:
            for part in states, self.leaderboards, lasting:
                part.adopt(game)
            for values in characters, lights:
                values.adopt(game.components.values())
            self.transactions.adopt_components()

        base.reloaded.connect(adopt_code)
