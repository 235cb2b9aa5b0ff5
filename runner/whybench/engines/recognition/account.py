"""What a server is asked, and what it says of itself. Its JSON may have any shape at all."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx
from pydantic import JsonValue

from whybench.engines.reply import Reply
from whybench.engines.server import dig, query
from whybench.records import Build

UNKNOWN = "server"
MAX_CHARS_A_FACT = 200
LOCAL_PATH = re.compile(r"[/~.\\]|[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class Account:
    build: Build
    effective: dict[str, JsonValue] = field(default_factory=dict)
    template: str | None = None
    bos_token: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass
class Enquiry:
    http: httpx.Client
    model: str
    reply: Reply | None = None  # the first, once there is one

    def ask(self, route: str, body: object = None) -> Any:
        return query(self.http, route, body)

    @property
    def fingerprint(self) -> str | None:
        return self.reply.fingerprint if self.reply else None

    @cached_property
    def listings(self) -> Any:
        return dig(self.ask("/v1/models"), "data")

    @property
    def listing(self) -> Any:
        """The model's entry at /v1/models."""
        return entry(self.listings, "id", self.model)

    @cached_property
    def props(self) -> Any:
        props = self.ask("/props")
        if dig(props, "role") == "router":  # one llama-server in front of one for each model
            return self.ask(f"/props?{httpx.QueryParams(model=self.model)}") or props
        return props


def server_build(
    engine: str, version: object = None, commit: object = None, **reported: object
) -> Build:
    return Build(
        engine=engine,
        origin="server",
        version=text(_fact(version)),
        commit=text(_fact(commit)),
        reported=facts(**reported),
    )


def facts(**told: object) -> dict[str, JsonValue]:
    """Those that are worth keeping."""
    return {name: fact for name, value in told.items() if (fact := _fact(value)) is not None}


def entries(listed: object) -> list[Any]:
    return listed if isinstance(listed, list) else []


def entry(listed: object, key: str, wanted: str) -> Any:
    return next((item for item in entries(listed) if dig(item, key) == wanted), None)


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def size(value: object) -> int | None:
    """Servers print zero for a size that they do not know."""
    return value if type(value) is int and 0 < value < 2**63 else None


def _fact(value: object) -> JsonValue:
    """A number, a flag or a short line. Of a path, only its last part."""
    if isinstance(value, str):
        if LOCAL_PATH.match(value):
            value = file_name(value) or ""
        return value[:MAX_CHARS_A_FACT] if value and value.isprintable() else None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int) else None


def file_name(path: object) -> str | None:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] if isinstance(path, str) else None
