"""Whose connection it is, by the kernel's own word."""

import socket

from spangate_core.net.local_users import is_owner


def test_a_connection_is_its_owners_only_while_it_is_held():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)) as client:
            own = client.getsockname()[1]
            assert is_owner(own, port)
            assert not is_owner(own, 1)
        assert not is_owner(own, port)
