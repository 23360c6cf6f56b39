"""The soak's server, with its config file and its pool of accounts."""

import json
import re
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np
import probed
import psutil
from contenders import Compact
from prometheus_client.samples import Sample
from soak_swarm import COIN_SLOT, FIRST_REQUEST, SPARE_ACCOUNTS, account_name

from ecs_server.config import disk
from ecs_server.modules.inventory.definition import SLOTS
from ecs_server.modules.inventory.forgotten import KEPT_RANGES, MAX_RANGES
from ecs_server.modules.inventory.results import REMEMBERED
from ecs_server.store.database import Database
from ecs_server.store.records import LoadedCharacter, Rows

SECRET = "the secret that signs the soak's tickets"
COIN, COINS_EACH = 2, 100
GRACE_SECONDS = 5
STOPPING_SECONDS = 30


class SoakServer(Compact):
    def __init__(self, players: int, folder: Path) -> None:
        self.accounts = players + SPARE_ACCOUNTS
        self.saves = 0  # of the config file, since the server started
        self.latest: dict[tuple[str, ...], float] = {}  # the last scrape, by name and labels
        self._config, self._url = folder / "config.toml", f"sqlite:///{folder / 'world.db'}"
        self.ticks = folder / "ticks"
        self.program = (probed.__file__, str(self.ticks))
        self._write_config()
        super().__init__("field", players)

    def command(self) -> list[str]:
        keys = (
            f"auth.secret={SECRET}",
            f"auth.grace_seconds={GRACE_SECONDS}",
            f"store.url={self._url}",
        )
        return [*super().command(), f"--config={self._config}", *(f"--set={k}" for k in keys)]

    def samples(self) -> list[Sample]:
        samples = super().samples()
        self.latest = {(each.name, *each.labels.values()): each.value for each in samples}
        return samples

    def create_accounts(self) -> None:
        """Each has a full ledger of requests, as after long play, so that none has yet to grow."""
        count, reach = self.accounts, self.spawn_half_extent
        items, counts = np.zeros((2, count, SLOTS), np.uint16)
        items[:, COIN_SLOT], counts[:, COIN_SLOT] = COIN, COINS_EACH
        position = np.random.default_rng().uniform(-reach, reach, (count, 3)) * (1, 1, 0)
        results = [[FIRST_REQUEST - 100 + request, True, ""] for request in range(REMEMBERED)]
        # Forgotten ids go round from the fewest ranges to the most, so start anywhere on the way.
        forgotten = [
            [[FIRST_REQUEST - 200 + 2 * each] * 2 for each in range(ranges)]
            for ranges in range(KEPT_RANGES, MAX_RANGES + 1)
        ]
        ledgers = [{"floor": -1, "results": results, "forgotten": each} for each in forgotten]
        documents = [json.dumps({"inventory": each}) for each in ledgers]
        with closing(Database(self._url)) as database:
            ids = [each.id for each in self._load_all(database)]
            rows = Rows(
                ids=np.array(ids, np.uint64),
                space=np.zeros(count, np.int32),
                position=position.astype(np.float32),
                yaw=np.zeros(count, np.float32),
                columns={"Bag.item": items, "Bag.count": counts},
                documents=dict(zip(ids, cycle(documents), strict=False)),
            )
            database.save([rows])

    def stored_coins(self) -> int:
        with closing(Database(self._url)) as database:
            bags = [each.saved.columns for each in self._load_all(database) if each.saved]
        return sum(int(np.dot(np.equal(bag["Bag.item"], COIN), bag["Bag.count"])) for bag in bags)

    def _load_all(self, database: Database) -> list[LoadedCharacter]:
        outcomes = (database.load(name, "") for name in self._names())
        return [each for each in outcomes if isinstance(each, LoadedCharacter)]

    def save_config(self) -> None:
        """Changes a setting that every client must be told of, which is the dearest kind."""
        self.saves += 1
        self._write_config()

    def reloads(self) -> int:
        return len(re.findall(r"INFO movement\.max_walk_speed: ", self.whole_log()))

    def whole_log(self) -> str:
        return Path(self._folder.name, "log").read_text()

    def stop(self) -> int | None:
        """Gives it time for its last save. Returns the exit status, or None if it hangs."""
        if self.process.poll() is None:
            self.process.terminate()
        try:
            return self.process.wait(STOPPING_SECONDS)
        except psutil.TimeoutExpired:
            return None

    def close(self) -> None:
        if self.process.poll() is None:
            super().close()
        self._folder.cleanup()

    def _names(self) -> list[str]:
        return [account_name(number) for number in range(self.accounts)]

    def _write_config(self) -> None:
        speed = 500 + 10 * (self.saves % 2)
        disk.replace(self._config, f"[movement]\nmax_walk_speed = {speed}\n".encode())
