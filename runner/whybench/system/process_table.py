"""Looking up other processes with psutil, which may fail for reasons of its own."""

from contextlib import suppress

import psutil

# On a Mac, psutil passes on a failed system call as one of the last three.
PSUTIL_ERRORS = (psutil.Error, OSError, RuntimeError, SystemError)


def family_of(pid: int | None) -> list[psutil.Process]:
    """Return a process and its descendants, or nothing if it has ended or cannot be looked up."""
    with suppress(*PSUTIL_ERRORS):
        if pid is not None:
            leader = psutil.Process(pid)
            return [leader, *leader.children(recursive=True)]
    return []


def holds_port(pid: int | None, port: int) -> bool:
    """Say whether a process, or a descendant of it, is what listens on this port."""
    answers = {process_listens_on(process, port) for process in family_of(pid)}
    if True in answers or answers == {False}:
        return True in answers
    # The sockets are unknown, but a server that finds its port taken does not live on.
    return pid is not None and psutil.pid_exists(pid)


def process_listens_on(process: psutil.Process, port: int) -> bool | None:
    """Say whether the process holds this listening socket. None if sockets cannot be listed."""
    try:
        return any(
            connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
            for connection in process.net_connections("tcp")
        )
    except psutil.Error:  # it has ended, or is another user's
        return False
    except PSUTIL_ERRORS:
        return None
