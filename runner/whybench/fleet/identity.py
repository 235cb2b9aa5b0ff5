"""Telling hosts apart, even those with the same hardware, without saying whose they are."""

import os
import secrets
import socket

from filelock import FileLock

from whybench.files.saving import write_whole
from whybench.host import describe_host
from whybench.records.digest import digest
from whybench.records.round import Host
from whybench.system.installs.cache import cache_folder

ID_CHARACTERS = 8


def describe_member() -> Host:
    """Describe this host with a lasting id. Workers that take turns by one lock are one host."""
    lock = os.environ.get("WHYBENCH_HOST_LOCK", "")
    mark = digest([_salt(), socket.gethostname(), lock])  # a cache may be shared by several hosts
    return describe_host().but(fleet_id=f"host-{mark[:ID_CHARACTERS]}")


def _salt() -> str:
    """Return the secret that keeps the host's name from being guessed from its id."""
    path = cache_folder("fleet") / "salt"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_whole(path, secrets.token_hex())
        return path.read_text()
