"""A client's packets: checked on its own node, and then passed to the host."""

from ecs_server import Character, Refused, World
from ecs_server.modules.inventory import count, is_dead, within_reach

from .definition import CancelTrade, ConfirmTrade, LockTrade, OfferItems, RequestTrade, game
from .host import ConfirmStep, LockStep, OfferStep
from .invitations import invite, withdraw
from .requests import RequestHistories, answered
from .windows import OVER, OpenTrade, OpenTrades, close_window, find_trade, obstacle, was_made

MAX_OFFERED = 24  # kinds of item


@game.on_vetoed(RequestTrade, OfferItems, LockTrade, ConfirmTrade, CancelTrade)
async def refuse_step(world: World, player: Character, order: object, text: str) -> None:
    """As any other answer, so that a repeat gets its first one."""

    async def refuse(world: World, player: Character, order: object) -> None:
        raise Refused(text)

    await answered(refuse)(world, player, order)


@game.on(RequestTrade)
@answered
async def request_trade(world: World, player: Character, order: RequestTrade) -> None:
    """Ask a player within reach, or accept that player's request."""
    rules = world.settings.trade
    if found := world.state(OpenTrades).get(player):
        if found.partner == order.target:
            return
        raise Refused("you are trading already")
    if is_dead(world, player):
        raise Refused("you are dead")
    target = within_reach(world, player, order.target, rules.reach)
    if not (isinstance(target, Character) and target.is_player):
        raise Refused("there is no such player within reach")
    world.state(RequestHistories)[player].invitations.spend(world.now, rules.invite_rate)
    await invite(world, player, target)


@game.on(OfferItems)
@answered
async def offer_items(world: World, player: Character, order: OfferItems) -> None:
    """The items stay in the bag until the exchange."""
    found = _begin_step(world, player, order.trade)
    if not len({*order.items}) == len(order.items) == len(order.counts):
        raise Refused("an offer has each item once, with a count for each")
    if len(order.items) > MAX_OFFERED:
        raise Refused(f"an offer has at most {MAX_OFFERED} kinds of item")
    _check_held(world, player, order.items, order.counts)
    step = OfferStep(order.trade, player.id, order.items, order.counts)
    await world.ask(_host_of(player, found), step)


@game.on(LockTrade)
@answered
async def lock_trade(world: World, player: Character, order: LockTrade) -> None:
    """Agree to both offers."""
    found = _begin_step(world, player, order.trade)
    await world.ask(_host_of(player, found), LockStep(order.trade, player.id, order.revision))


@game.on(ConfirmTrade)
@answered
async def confirm_trade(world: World, player: Character, order: ConfirmTrade) -> None:
    """Sent again after a reconnect or a crash, its result says whether the exchange was made."""
    if not find_trade(world, player, order.trade) and await was_made(world, player, order.trade):
        return
    found = _begin_step(world, player, order.trade)
    await world.ask(_host_of(player, found), ConfirmStep(order.trade, player.id, order.revision))


@game.on(CancelTrade)
@answered
async def cancel_trade(world: World, player: Character, order: CancelTrade) -> None:
    """It has no rate limit, so that a player can always back out."""
    if not order.trade:
        withdraw(world, player)
        return
    await close_window(world, player, order.trade, f"{player.name} cancelled the trade")
    if await was_made(world, player, order.trade):
        raise Refused("the exchange has been made")


def _begin_step(world: World, player: Character, trade: int) -> OpenTrade:
    if not (found := find_trade(world, player, trade)):
        raise Refused(OVER)
    world.state(RequestHistories)[player].steps.spend(world.now, world.settings.trade.rate)
    if cause := obstacle(world, player, found.partner):
        raise Refused(cause)
    return found


def _host_of(player: Character, found: OpenTrade) -> int:
    return player.id if found.negotiation else found.partner


def _check_held(world: World, player: Character, items: list[int], counts: list[int]) -> None:
    for item, offered in zip(items, counts, strict=True):
        if not (held := count(world, player, item)):
            raise Refused("you have none of that")
        if not 1 <= offered <= held:
            raise Refused(f"the count must be 1 to {held}")
