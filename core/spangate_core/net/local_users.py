"""Loopback is open to every user of a machine, and the store's file only to its owner."""

import os
from pathlib import Path

_TABLES = Path("/proc/net/tcp"), Path("/proc/net/tcp6")


def owners() -> set[int]:
    """Those who could read the store anyway."""
    return {0, os.geteuid()}


def is_owner(client_port: int, server_port: int) -> bool:
    """Whether an owner holds the other end of a loopback connection. Only Linux can say no."""
    if not (tables := [path.read_text() for path in _TABLES if path.exists()]):
        return True
    ends = f":{client_port:04X}", f":{server_port:04X}"
    rows = (line.split() for table in tables for line in table.splitlines() if ends[0] in line)
    # A socket that was closed has no inode, and is listed as root's.
    users = {
        int(user) if inode != "0" else None
        for _, near, far, _, _, _, _, user, _, inode, *_ in rows
        if (near[-5:], far[-5:]) == ends
    }
    return bool(users) and users <= owners()
