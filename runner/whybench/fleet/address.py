"""Where a fleet's processes may listen and connect. Dask runs whatever it is sent."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from whybench.errors import BadInput

DEFAULT_PORT = 8786
LOOPBACK = "127.0.0.1"
ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?",
    re.ASCII | re.IGNORECASE,
)
VARIABLES = ("WHYBENCH_TLS_CA", "WHYBENCH_TLS_CERT", "WHYBENCH_TLS_KEY")
GIVE_TLS = f"Set {', '.join(VARIABLES)}. docs/guides/fleet.md has the commands that make the files."


@dataclass(frozen=True)
class Tls:
    """Each side shows a certificate, and accepts only those that the CA has signed."""

    ca: Path
    cert: Path
    key: Path


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: Tls | None

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def scheme(self) -> str:
        return "tls" if self.tls else "tcp"

    @property
    def is_loopback(self) -> bool:
        with suppress(ValueError):  # a name may resolve to anything
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        return False


def read_endpoint(text: str, tls: Tls | None, default_port: int = DEFAULT_PORT) -> Endpoint:
    """Refuse anything but loopback without mutual TLS."""
    parts = ADDRESS.fullmatch(text.strip())
    if parts is None or (port := int(parts["port"] or default_port)) >= 2**16:
        raise BadInput(f"'{text}' is not a fleet's address.", "Write it as HOST or HOST:PORT.")
    host, scheme = parts["host"].lower(), (parts["scheme"] or "").lower()
    endpoint = Endpoint(
        LOOPBACK if host == "localhost" else host, port, None if scheme == "tcp" else tls
    )
    if endpoint.tls or (endpoint.is_loopback and scheme != "tls"):
        return endpoint
    if endpoint.is_loopback:
        raise BadInput(f"{text} needs a CA, a certificate and a key.", GIVE_TLS)
    raise BadInput(
        f"{text} is not a loopback address, so it needs mutual TLS: whoever reaches a fleet can "
        "run anything on its hosts.",
        "Write tls:// in place of tcp://." if tls else GIVE_TLS,
    )


def read_tls(
    ca: Path | None = None, cert: Path | None = None, key: Path | None = None
) -> Tls | None:
    """Read the TLS files. What is not given comes from the environment."""
    given = {
        variable: flag or os.environ.get(variable)
        for variable, flag in zip(VARIABLES, (ca, cert, key), strict=True)
    }
    if not any(given.values()):
        return None
    if missing := [variable for variable, path in given.items() if not path]:
        raise BadInput(f"The TLS setup is incomplete: it has no {' or '.join(missing)}.", GIVE_TLS)
    tls = Tls(*(Path(str(path)).expanduser() for path in given.values()))
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        context.load_cert_chain(tls.cert, tls.key, password=b"")  # never a prompt
    except OSError as error:
        raise BadInput(
            f"The TLS files {', '.join(map(str, astuple(tls)))} cannot be used: {error}.",
            "They are the CA's certificate, this host's, and its key without a password, as PEM.",
        ) from None
    return tls
