"""Finds the process in which someone else's server runs, so that it can be measured."""

import re
from contextlib import suppress

import httpx
import psutil

from whybench.engines.client.server import LOOPBACK
from whybench.engines.recognition import LM_STUDIO
from whybench.records.round import OLLAMA, Build
from whybench.system.process_table import PSUTIL_ERRORS, process_listens_on

# These hold the port for a server that is elsewhere, and their memory is not the model's.
FORWARDER = re.compile(
    r"(auto)?sshd?\b|socat|kubectl|nginx|caddy|haproxy|traefik|envoy|tailscale|cloudflared"
    r"|(com\.)?docker|vpnkit|rootless|slirp4netns|pasta|gvproxy|limactl|orbstack|code\b",
    re.IGNORECASE,
)
LM_STUDIO_PROCESS = re.compile(r"lm[ -]?studio|llmster", re.IGNORECASE)


def find_process(address: httpx.URL, build: Build, known: int | None = None) -> int | None:
    """Find the server's process, if exactly one family fits. Its descendants count too.

    The search reads every process's sockets, so it is spared while the `known` one still listens.
    """
    if address.host not in (*LOOPBACK, "0.0.0.0") or "remote_host" in build.reported:
        return None
    port = address.port or (443 if address.scheme == "https" else 80)
    with suppress(*PSUTIL_ERRORS):
        if known and process_listens_on(psutil.Process(known), port):
            return known
    with suppress(*PSUTIL_ERRORS):
        everyone = list(psutil.process_iter())
        found = [process for process in everyone if process_listens_on(process, port)]
        if not found and build.engine == OLLAMA:
            # As a service it has a user of its own, whose sockets are hidden from us.
            found = [process for process in everyone if _serves_ollama(process)]
        # Workers inherit the socket.
        eldest = [process for process in found if process.parent() not in found]
        if len(eldest) == 1 and not FORWARDER.match(eldest[0].name()):
            return (_whole_app(eldest[0]) if build.engine == LM_STUDIO else eldest[0]).pid
    return None


def _serves_ollama(process: psutil.Process) -> bool:
    with suppress(*PSUTIL_ERRORS):
        return process.name() == "ollama" and process.cmdline()[1:2] == ["serve"]
    return False


def _whole_app(process: psutil.Process) -> psutil.Process:
    """Return the app's top process, as the model may be in a sibling of the one that listens."""
    while (parent := process.parent()) and LM_STUDIO_PROCESS.match(parent.name()):
        process = parent
    return process
