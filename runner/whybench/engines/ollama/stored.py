"""What Ollama's /api/show says of a model that it stores."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import httpx

from whybench.engines.server import dig, query

# Ollama names each file after its SHA-256. A second FROM line is a vision projector.
FIRST_FILE = re.compile(r"^FROM (?:.*[/\\]sha256[-:]([0-9a-f]{64})$)?", re.MULTILINE)
ADAPTER = re.compile(r"^ADAPTER ", re.MULTILINE)
STOP = re.compile(r'^stop +(".*")$', re.MULTILINE)


@dataclass(frozen=True)
class StoredModel:
    shown: Any  # the answer of /api/show, which may have any shape

    @classmethod
    def ask(cls, http: httpx.Client, name: str) -> Self:
        return cls(query(http, "/api/show", {"model": name}))

    @property
    def file_sha256(self) -> str | None:
        """The hash of the GGUF file that Ollama loads."""
        found = FIRST_FILE.search(self._text("modelfile"))
        return found[1] if found and dig(self.shown, "details", "format") == "gguf" else None

    @property
    def has_adapter(self) -> bool:
        return bool(ADAPTER.search(self._text("modelfile")))

    @property
    def stops(self) -> list[str]:
        """The stop strings in its Modelfile."""
        stops = []
        for quoted in STOP.findall(self._text("parameters")):
            with suppress(ValueError):
                stops.append(json.loads(quoted))
        return stops

    def lacks(self, capability: str) -> bool:
        """Say whether Ollama would refuse a request for `thinking` or for `tools`."""
        capabilities = dig(self.shown, "capabilities")
        return isinstance(capabilities, list) and capability not in capabilities

    def _text(self, key: str) -> str:
        value = dig(self.shown, key)
        return value if isinstance(value, str) else ""
