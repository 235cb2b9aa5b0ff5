"""A server's API key, which is read from the environment and never shown."""

import os
from dataclasses import dataclass, field

from whybench.errors import BadInput

VARIABLE = "WHYBENCH_API_KEY"
SHORTEST_SECRET = 8  # shorter ones are placeholders, such as "ollama", and occur in ordinary text


@dataclass(frozen=True)
class ApiKey:
    value: str = field(repr=False)  # empty if there is none

    @classmethod
    def read(cls) -> "ApiKey":
        value = os.environ.get(VARIABLE, "").strip()
        if not (value.isascii() and value.isprintable()):  # httpx would quote it in its error
            raise BadInput(
                f"{VARIABLE} holds a character that cannot be sent in a header.",
                "Set it to the key alone, on one line.",
            )
        return cls(value)

    @property
    def _is_secret(self) -> bool:
        return len(self.value) >= SHORTEST_SECRET

    def occurs_in(self, text: str) -> bool:
        return self._is_secret and self.value in text

    def masked(self, text: str) -> str:
        """Overwrite the key, and a long piece of it at either end, where a text was cut."""
        if not self._is_secret:
            return text
        text = text.replace(self.value, "*" * len(self.value))
        for length in range(len(self.value) - 1, SHORTEST_SECRET - 1, -1):
            if text.startswith(self.value[-length:]):
                text = "*" * length + text[length:]
            if text.endswith(self.value[:length]):
                text = text[:-length] + "*" * length
        return text

    @property
    def secret(self) -> str:
        return self.value * self._is_secret
