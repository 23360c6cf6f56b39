"""Connects the browser view to a running server. Only `--web` imports it."""

import socket
from contextlib import AsyncExitStack
from typing import Any

from ecs_server.config.live import LiveConfig
from ecs_server.core.parts import CoreParts
from ecs_server.core.ticker import Ticker
from ecs_server.metrics.collector import Metrics
from ecs_server.web.page_api import PageApi
from ecs_server.web.site import Handler, serve_page
from ecs_server.web.tuning import TunePanel
from ecs_server.web.watch import WatchFeed
from net.transport.websocket import WebSocketTransport


async def open_page(
    parts: CoreParts,
    live: LiveConfig,
    ticker: Ticker,
    metrics: Metrics,
    websockets: WebSocketTransport,
    sock: socket.socket,
    cleanup: AsyncExitStack,
) -> None:
    """Serve it on `sock` until `cleanup` closes."""

    def statistics() -> dict[str, Any]:
        return {
            "sessions": len(parts.sessions),
            "skipped_ticks": ticker.skipped,
            "phase_ms": metrics.recent_phase_ms,
            "code": vars(parts.code_swap.status),
        }

    watch, tuning = WatchFeed.of(parts), TunePanel(live)
    cleanup.callback(tuning.close)
    api = PageApi(lambda: watch, statistics, tuning)
    sockets: dict[str, Handler] = {"/play": websockets.serve, "/studio": api.serve}
    await cleanup.enter_async_context(serve_page(watch.settings, sockets, sock))
