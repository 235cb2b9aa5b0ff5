"""The levels of reasoning effort that a chat template knows, learnt by rendering each."""

import re
from contextlib import suppress
from dataclasses import dataclass

import httpx

from whybench.engines import Server
from whybench.engines.stream import refusal
from whybench.errors import BadInput
from whybench.execute.knobs.bench import PROMPTS
from whybench.settings import Settings
from whybench.units import listed

LADDER = ("none", "no_think", "minimal", "low", "medium", "high", "xhigh", "max")
NO_LEVEL = "zzz"  # what a template does with this, it does with any level that it does not know
MAX_NAMED = 16


@dataclass(frozen=True)
class Levels:
    prompts: dict[str | None, str | None]  # by level; None for unset, and for a rejection
    named: frozenset[str]  # those that the template spells out

    @classmethod
    def of(cls, server: Server, settings: Settings, *more: str) -> "Levels":
        template = server.template or ""
        lines = "\n".join(line for line in template.splitlines() if "effort" in line)
        own = re.findall(r"""(?:==|\[|,)\s*['"]([a-z_]{2,12})['"]""", lines)[:MAX_NAMED]
        levels = dict.fromkeys([*LADDER, *own, *more])
        prompts = {
            level: server.render(server.body(PROMPTS[0], settings.but(reasoning_effort=level)))
            for level in (None, NO_LEVEL, *levels)
        }
        quoted = re.findall(r"""['"](\w+)(?=['"])""", template)
        return cls(prompts, frozenset(quoted).intersection(levels))

    @property
    def taken(self) -> list[str]:
        return [level for level, prompt in self.prompts.items() if level and prompt is not None]

    @property
    def are_read(self) -> bool:
        return len({self.prompts[level] for level in self.taken}) > 1

    def alike(self, level: str | None) -> list[str]:
        """The other levels that give the same prompt."""
        others = (other for other in self.taken if other not in (level, NO_LEVEL))
        return [other for other in others if self.prompts[other] == self.prompts[level]]

    @property
    def default(self) -> str | None:
        """None also where many levels give the prompt of no level, and none stands out."""
        alike = self.alike(None)
        named = [level for level in alike if level in self.named and level in LADDER]
        if not named and {"low", "medium", "high"}.intersection(alike) == {"medium"}:
            return "medium"
        return next((found[0] for found in (alike, named) if len(found) == 1), None)


def refuse_rejected_level(server: Server, settings: Settings) -> None:
    """To be called before the first request, which would fail with a less useful message."""
    level, body = settings.reasoning_effort, server.body(PROMPTS[0], settings)
    if level is None or not server.renders or server.render(body) is not None:
        return
    if not (taken := Levels.of(server, settings).taken):
        return  # then the level is not what is wrong
    said = ""
    with suppress(httpx.HTTPError, ValueError):
        message = refusal(server.http.post("/apply-template", json=body).json()).message
        said = f" It said: {message.rpartition('Jinja Exception: ')[2]}"
    raise BadInput(
        f"The chat template rejects reasoning_effort={level}.{said}",
        f"It takes {listed(taken, most=len(taken))}.",
    )
