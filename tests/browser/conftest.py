import os
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.served import CONFIG, PageServer

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL in software
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
WAIT_MS = 20_000

expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="package")
def browser(program):
    executable = program("chromium", "chromium-browser", "google-chrome")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=OFFLINE_FLAGS, chromium_sandbox=not is_root
        )


@contextmanager
def visiting(browser):
    """Gives `visit(url)`, which opens a page. Fails if one logs an error or leaves its origin."""
    context = browser.new_context(viewport={"width": 1100, "height": 700})
    context.set_default_timeout(WAIT_MS)
    faults = []

    def open_page(url, *, may_lose_connection=False, size=None, script=None):
        def check_origin(request):
            if urlsplit(request.url).netloc != urlsplit(url).netloc:
                faults.append(f"a request to {request.url}")

        def check_message(message):
            is_lost = message.text.startswith("WebSocket connection") or "net::ERR" in message.text
            if message.type == "error" and not (is_lost and may_lose_connection):
                faults.append(message.text)

        page = context.new_page()
        page.on("request", check_origin)
        page.on("websocket", check_origin)
        page.on("console", check_message)
        page.on("pageerror", faults.append)
        if size:
            page.set_viewport_size(size)
        if script:
            page.add_init_script(script)
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def visit(browser):
    with visiting(browser) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def visit_for_module(browser):
    with visiting(browser) as open_page:
        yield open_page


@pytest.fixture(scope="package")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("studio") / "config.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="package")
def shared_server(browser, config):
    with PageServer(cwd=config.parent) as server:
        yield server


@pytest.fixture
def server(shared_server, config):
    """The shared server, with its first settings and nobody in it."""
    shared_server.reset(config)
    return shared_server


@pytest.fixture
def page(visit, server):
    return visit(server.url)
