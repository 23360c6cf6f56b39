"""Compiles the server's kernels once, before parallel workers and their servers each try to."""

from ecs_server import loopback
from ecs_server.cluster import warm_up as cluster
from ecs_server.garbage import postpone_full_collections
from net import libc, tcp, udp_batched

if __name__ == "__main__":
    postpone_full_collections()
    loopback.warm_up()
    cluster.warm_up()
    if libc.AVAILABLE:
        udp_batched.warm_up()
        tcp.warm_up()
