"""Checks at start-up of things that the settings alone cannot tell."""

import ipaddress
import logging
import ssl

from ecs.settings import Settings, TlsSettings
from ecs_server.accounts.tickets import SAFE_SECRET_BYTES
from ecs_server.cluster.broker import BrokerError
from ecs_server.descriptors import raise_descriptor_limit
from net import udp
from net.listen import ListenError

log = logging.getLogger(__name__)

SPARE_DESCRIPTORS = 64


def tls_context(tls: TlsSettings) -> ssl.SSLContext | None:
    if not (tls.certificate or tls.key):
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(tls.certificate, tls.key or None, password="")
    except OSError as error:
        unfit = "they are not a PEM certificate and its unencrypted key"
        cause = unfit if isinstance(error, ssl.SSLError) else error.strerror
        files = f"tls.certificate {tls.certificate!r} and tls.key {tls.key!r}"
        raise ListenError(f"cannot use {files}: {cause}") from None
    return context


def check_node(settings: Settings, has_accounts: bool, recording: bool) -> None:
    if recording:
        raise BrokerError("--record does not work on a node of a cluster")
    if has_accounts and settings.store.url.startswith("sqlite"):
        raise BrokerError("nodes with accounts share a store: set store.url to a PostgreSQL one")


def warn_of_exposure(settings: Settings, secret: str) -> None:
    hosts = [settings.network.host, *[settings.websocket.host] * settings.websocket.enabled]
    if not secret and not all(map(_is_loopback, hosts)):
        log.warning("other machines can connect and auth.secret is not set: anyone may join")
    if 0 < len(secret.encode()) < SAFE_SECRET_BYTES:
        log.warning("auth.secret is under %d bytes, and so can be guessed", SAFE_SECRET_BYTES)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def warn_of_limits(settings: Settings, udp_buffer_bytes: int) -> None:
    descriptors, sessions = raise_descriptor_limit(), settings.network.max_sessions
    if descriptors < sessions + SPARE_DESCRIPTORS:
        log.warning(
            "network.max_sessions is %d, but this process may open only %d files; raise ulimit -n",
            sessions,
            descriptors,
        )
    if udp_buffer_bytes < udp.WANTED_BUFFER_BYTES:
        log.warning(
            "the UDP receive buffer is capped at %d bytes, which drops inputs of large crowds; "
            "on Linux, run: sysctl -w net.core.rmem_max=%d",
            udp_buffer_bytes,
            udp.WANTED_BUFFER_BYTES,
        )
