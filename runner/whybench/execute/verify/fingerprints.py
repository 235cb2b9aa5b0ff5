"""Taking fingerprints. A probe that fails costs its arm the fingerprint, and nothing else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import Any

from whybench.engines.client.dig import dig_size
from whybench.engines.client.reply import Failure
from whybench.engines.client.server import CHAT_FIELDS, COMPLETIONS, STREAMING, Server
from whybench.engines.probabilities import TOP, read_steps, with_probabilities
from whybench.errors import Interrupted, WhybenchError
from whybench.execute.engine_start import RunnableArm
from whybench.execute.verify.cache import ProofCache, Resident, engine_identity
from whybench.execute.verify.probe_client import ProbeClient
from whybench.execute.verify.proof import Unsettled
from whybench.execute.verify.template import DATE
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.fingerprint import Fingerprint
from whybench.records.round import Arm, Host
from whybench.records.settings import GREEDY, PENALTIES, PROMPT_SETTINGS, Settings
from whybench.store.writing import RoundWriter
from whybench.units import whole_characters

VERSION = 1  # count it up with any change to the prompts, or to how they are asked
REPLY_TOKENS = 32
FIXED_DATE = "2026-01-01"
# Open-ended, so that no reply ends early, and of several kinds, so that many experts are used.
PROMPTS = (
    "Tell a story about a lighthouse.",
    "Why do rivers bend?",
    "Write Python code to merge two lists.",
    "Décris un marché en hiver.",
    "Work out 37 times 48, step by step.",
    "List ten uses for a brick.",
    "How do I mend a bicycle chain?",
    "Give me JSON that describes a cat.",
)
PLACEBO_PROMPTS = PROMPTS[:4]


def probe_settings(arm: Arm) -> Settings:
    """Return greedy settings with the arm's penalties, and with nothing that changes the prompt."""
    greedy = {name: value for name, value in GREEDY.items() if name not in PENALTIES}
    unset = dict.fromkeys((*PROMPT_SETTINGS, "sampling", "stop"))
    fixed = {"max_tokens": REPLY_TOKENS, "sampler_seed": 0, "prompt_cache": False}
    return arm.sent.but(**greedy, **unset, **fixed)


def take_fingerprint(
    client: ProbeClient, prompts: Sequence[str], *, cached: bool = False
) -> Fingerprint:
    """Ask the prompts, or as many as time allows. With `cached`, the server has just read each."""
    server, settings = client.server, probe_settings(client.arm).but(prompt_cache=cached)
    rendered = server.render(server.body(prompts[0], settings))
    # A template that prints the date would make each day's fingerprint a different one.
    is_dated = bool(rendered and DATE.search(rendered) and server.tokenize(rendered))
    send = partial(_ask_undated, server) if is_dated else server.ask_unstreamed

    def ask(prompt: str) -> object:
        if cached:
            send(server.body(prompt, settings.but(max_tokens=1)), 1)
        answer = send(with_probabilities(server.body(prompt, settings)), REPLY_TOKENS)
        if isinstance(answer, Failure):
            raise Unsettled("a request failed")
        return answer

    first = ask(prompts[0])
    if not any(len(step.logprobs) > 1 for step in read_steps(first)):
        raise Unsettled("it gives no token probabilities")
    answers = [first, *map(ask, takewhile(lambda _: monotonic() < client.deadline, prompts[1:]))]
    shown = _undated(rendered) if is_dated else rendered
    return Fingerprint(
        version=VERSION,
        prompt=shown and server.mask(whole_characters(shown)),
        prompt_tokens=dig_size(first, "usage", "prompt_tokens"),
        replies=tuple(tuple(read_steps(answer)[:REPLY_TOKENS]) for answer in answers),
    )


def _undated(rendered: str | None) -> str:
    return DATE.sub(FIXED_DATE, rendered or "")


def _ask_undated(server: Server, body: dict[str, Any], tokens: int) -> object:
    kept = {key: value for key, value in body.items() if key not in (*CHAT_FIELDS, *STREAMING)}
    request = kept | {"prompt": _undated(server.render(body)), "logprobs": TOP}
    return server.fetch(COMPLETIONS, request, tokens)


@dataclass
class Fingerprinter:
    """Arms that would give the same fingerprint share one probe."""

    resident: Resident
    progress: Progress
    host: Host | None = None
    _memory: ProofCache = field(default_factory=ProofCache)
    _failed: set[str] = field(default_factory=set)

    def with_fingerprint(self, runnable: RunnableArm) -> RunnableArm:
        """Add an arm's fingerprint, and its rounding if that needs no other start."""
        taken = self.take(runnable, "Recording a fingerprint, to detect later changes to the model")
        runnable = replace(runnable, arm=runnable.arm.but(fingerprint=taken))
        return runnable if runnable.arm.has_placebo else self.with_rounding(runnable)

    def with_rounding(self, runnable: RunnableArm) -> RunnableArm:
        """Probe again after a lossless change: a placebo, or else the server's prompt cache."""
        arm = runnable.arm
        if not (taken := arm.fingerprint):
            return runnable

        def probe() -> Fingerprint:
            with self.progress.step("Measuring the engine's rounding noise"):
                client = self.resident.client(runnable.with_placebo(1))
                return take_fingerprint(client, PLACEBO_PROMPTS, cached=not arm.has_placebo)

        # Known by the probabilities, so that another context, say, costs no load of the model.
        twin = self._recall(arm, ["rounding", taken.model_dump_json()], probe)
        measured = taken.but(rounding=(twin and taken.gap_to(twin)) or None)
        return replace(runnable, arm=arm.but(fingerprint=measured))

    def take(self, runnable: RunnableArm, label: str) -> Fingerprint | None:
        def probe() -> Fingerprint:
            with self.progress.step(label):
                return take_fingerprint(self.resident.client(runnable), PROMPTS)

        settings = probe_settings(runnable.arm).model_dump_json()
        return self._recall(runnable.arm, ["fingerprint", settings], probe)

    def _recall(
        self, arm: Arm, question: list[str], probe: Callable[[], Fingerprint]
    ) -> Fingerprint | None:
        host = self.host and self.host.model_dump(exclude={"memory_bytes"})
        key = digest([engine_identity(arm), question, VERSION, PROMPTS, REPLY_TOKENS, host])
        if key in self._failed:
            return None
        try:
            return self._memory.recall(Fingerprint, arm, key, probe)
        except Interrupted:
            raise
        except (Unsettled, WhybenchError, OSError):
            self._failed.add(key)
            self.resident.close_if_dead()
            return None


def retake_fingerprints(
    runnables: Sequence[RunnableArm], writer: RoundWriter, progress: Progress
) -> None:
    """Probe someone else's servers again after their passes, since no pin holds them still."""
    with Resident(writer.logs / "fingerprints.log") as resident:
        fingerprinter = Fingerprinter(resident, progress)
        for runnable in runnables:
            arm = runnable.arm
            if arm.engine.pinned or not arm.fingerprint:
                continue
            if taken := fingerprinter.take(runnable, "Checking that the server has not changed"):
                writer.event("fingerprint", arm=arm.name, fingerprint=taken.model_dump(mode="json"))
            else:
                progress.warn(
                    f"The server of {arm.name} gave no fingerprint after its passes, so a change "
                    "during them would not show."
                )
