"""What has been proved already: in this round, or for a pinned engine, ever."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from whybench import __version__
from whybench.execute.knobs.proof import Proof
from whybench.installs.cache import cache_folder
from whybench.records import Arm, digest
from whybench.settings import Record
from whybench.userfiles.writing import write_whole

R = TypeVar("R", bound=Record)

# These can change what any other setting does.
SURROUNDINGS = ("extra_body", "engine_args", "speculative")
PROMPT_SETTINGS = (
    "system_prompt",
    "reasoning_effort",
    "thinking",
    "reasoning_budget",
    "template_args",
)


def engine_identity(arm: Arm) -> str:
    """Of the engine, the weights and the template."""
    if not (arm.weights and arm.is_managed):
        return digest([arm.requested.url, arm.requested.launch, arm.model, arm.template_sha256])
    build = arm.engine.model_dump(mode="json", exclude={"path"})
    return digest([build, arm.weights.sha256, arm.template_sha256])


class ProofCache:
    def __init__(self) -> None:
        self._known: dict[str, Record] = {}

    def recall(self, kind: type[R], arm: Arm, question: object, find_out: Callable[[], R]) -> R:
        around = arm.sent.model_dump(mode="json", include=set(SURROUNDINGS))
        draft = arm.draft and arm.draft.sha256
        asking = [arm.spelling, arm.parsers]
        key = digest([__version__, engine_identity(arm), draft, asking, around, question])
        if key not in self._known:
            self._known[key] = (
                _read_or_prove(kind, key, find_out) if arm.engine.pinned else find_out()
            )
        return cast(R, self._known[key])


def _read_or_prove(kind: type[R], key: str, find_out: Callable[[], R]) -> R:
    path = cache_folder("knobs") / f"{key}.json"
    with suppress(OSError, ValueError):
        return kind.model_validate_json(path.read_bytes())
    found = find_out()
    # A quieter hour may settle what this one could not.
    if not (isinstance(found, Proof) and found.verdict == "unverified"):
        write_whole(path, found.model_dump_json())
    return found
