"""Which process holds a lease or a reservation, and whether it is still alive."""

import os
import socket
import uuid


def new_holder() -> str:
    return f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}"


def is_gone(holder: str) -> bool:
    """Whether a holder was a process of this machine that has died, so that none need wait."""
    host, process, _ = holder.rsplit(" ", 2)
    if host == socket.gethostname():
        try:
            os.kill(int(process), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
