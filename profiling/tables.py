"""One run's results, as Markdown tables."""

from collections.abc import Callable, Iterable
from statistics import median

from results import Results, Round, cost_ratio, middle_pair, most_held
from trials import Trial

from net.transport.udp_batched import receivers_among

CORES = 8  # of the machine in the projection
BUSY = 0.8  # the share of its core that a thread may use there


def tables(results: Results) -> str:
    return "\n".join(
        (
            _table("measure|target|measured|met", _targets(results)),
            _loads(results),
            _table("thread|CPU us a player-second|threads|players", _projection(results)),
        )
    )


def _loads(results: Results) -> str:
    rows = [
        _row(f"{name}, most held", most_held(ladder), _why_no_more(ladder))
        for name, ladder in results.ladders.items()
    ]
    rival, compact = middle_pair(results.colyseus_and_compact)
    version_1, floor = middle_pair(results.version_1_and_floor)
    usual = sorted(results.rounds, key=lambda each: each.field.cpu_us)[len(results.rounds) // 2]
    rows += [
        _row("Colyseus, in turns", rival),
        _row("compact, in turns", compact),
        _row("version 1", version_1),
        _floor_row("its floor", floor),
        _row("compact*", usual.field),
        _row("compact*, batched", usual.batching),
        _row("compact*, town", usual.town),
        _row(
            "compact*, accounts", usual.accounts, f"{usual.accounts.actions:,.0f} actions a second"
        ),
        _row("compact*, 212,992-byte buffer", results.small_buffer),
        _row("compact*, release 0.1.0", results.released),
        _floor_row("its floor", usual.floor),
    ]
    heading = "server|players|CPU us a player-second|tick ms p50 / p99|ack ms p50 / p99"
    return _table(f"{heading}|bytes a client-second|MB|note", rows)


def _targets(results: Results) -> Iterable[tuple[str, ...]]:
    def usual(figure: Callable[[Round], float]) -> float:
        return median(map(figure, results.rounds))

    sim, storm = results.simulated, results.storm
    own, batching = most_held(results.compact), most_held(results.batching)
    rival, version_1_over_floor = (
        cost_ratio(middle_pair(pairs))
        for pairs in (results.colyseus_and_compact, results.version_1_and_floor)
    )
    over_floor = usual(lambda each: each.field.cpu_us / each.floor.cpu_us)
    batching_over_floor = usual(lambda each: each.batching.cpu_us / each.floor.cpu_us)
    town = usual(lambda each: each.town.thread_us["main"] / each.field.thread_us["main"])
    accounts = usual(lambda each: each.accounts.own_cpu_us / each.field.own_cpu_us)
    accounts_held = sum(not each.accounts.limit for each in results.rounds)
    over_memory = usual(lambda each: each.field.memory_mb) / results.released.memory_mb
    for measure, value, sign, target in (
        ("Colyseus's CPU a player-second over compact's", rival, 1, 10),
        ("compact*'s CPU over the floor of release 0.1.0's traffic", over_floor, -1, 1.2),
        ("the same, with batched inputs", batching_over_floor, -1, 1.2),
        ("version 1's CPU over its floor, 3,000 clients", version_1_over_floor, -1, 1.5),
        ("the main thread's CPU, town over field", town, -1, 0.5),
        ("compact clients held", own.players, 1, 8000),
        ("the same, with batched inputs", batching.players, 1, 8000),
        ("a tick's CPU time, p99 over p50", usual(_unevenness), -1, 1.5),
        ("the server's own process, accounts over guests", accounts, -1, 1.4),
        ("trials in which 5,000 accounts were held", accounts_held, 1, len(results.rounds)),
        ("payload bytes an update", usual(lambda each: each.field.bytes_an_update), -1, 5),
        ("town, bytes a client-second", usual(lambda each: each.town.payload_bytes), -1, 1000),
        ("memory over release 0.1.0's", over_memory, -1, 1),
        ("seconds for 5,000 to join", storm.seconds or float("inf"), -1, 5),
        ("cycles a second of 500 playing meanwhile", storm.bystanders.cycles, 1, 9.9),
        ("simulated: the tick over release 0.1.0's", results.tick_over_released, -1, 0.4),
        ("simulated: baseline over version 1", sim.baseline_ms / sim.version_1_ms, 1, 30),
        ("simulated: 50,000 over 5,000", sim.version_1_at_50k_ms / sim.version_1_ms, -1, 13),
        ("simulated: plaza over field, compact", sim.compact_plaza_ms / sim.compact_ms, -1, 6),
        ("simulated: idle modules over none", sim.idle_modules_ms / sim.compact_ms, -1, 1.1),
        ("simulated: a level over the plane", sim.on_level_ms / sim.compact_ms, -1, 1.5),
        ("plaza: largest datagram, bytes", sim.plaza_largest_datagram, -1, 1200),
        ("plaza: longest wait for an update, ms", sim.plaza_longest_wait_ms, -1, 1000),
    ):
        bound = f"{'at least' if sign > 0 else 'at most'} {target:,}"
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        yield measure, bound, shown, "yes" if sign * (value - target) >= 0 else "**no**"
    memory = ", ".join(f"{mb:,.0f} at {size:,}" for size, mb in sim.memory_mb.items())
    yield "simulated: memory, MB", "linear", memory, ""


def _unevenness(trials: Round) -> float:
    p50, p99 = trials.field.tick_cpu_ms or (1, float("inf"))
    return p99 / p50


def _projection(results: Results) -> Iterable[tuple[str, ...]]:
    """The players that would keep each kind of thread busy, with a core for every thread."""
    receivers = receivers_among(CORES - 1)
    for role, threads in ("main", 1), ("receiver", receivers), ("sender", CORES - 1 - receivers):
        cost = median(ours.thread_us[role] for _, ours in results.colyseus_and_compact)
        yield role, f"{cost:.0f}", str(threads), f"{round(threads * BUSY * 1e6 / cost, -3):,.0f}"


def _why_no_more(ladder: list[Trial]) -> str:
    last = next((each for each in ladder if each.limit), ladder[-1])
    return (
        f"the {last.limit} fell behind at {last.players:,}"
        if last.limit
        else "no more was measured"
    )


def _row(name: str, trial: Trial, note: str = "") -> tuple[str, ...]:
    if trial.limit:
        rates = f"{trial.ticks:.1f} ticks and {trial.inputs:.1f} inputs a second"
        note = f"not held: {rates}, {trial.inputs_lost:.2%} lost; {note}".strip("; ")
    return (
        name,
        f"{trial.players:,}",
        f"{trial.cpu_us:,.0f}",
        "{:.1f} / {:.1f}".format(*trial.tick_ms),
        "{} / {}".format(*trial.ack_ms),
        f"{trial.payload_bytes:,.0f}",
        f"{trial.memory_mb:.0f}",
        note,
    )


def _floor_row(name: str, trial: Trial) -> tuple[str, ...]:
    row, note = _row(name, trial), f"not held: {trial.inputs:.1f} inputs a second"
    return *row[:3], "", "", row[5], "", note if trial.limit else ""


def _table(heading: str, rows: Iterable[tuple[str, ...]]) -> str:
    names = heading.split("|")
    lines = [names, ["---"] * len(names), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
