"""A first start of an engine, to learn what it runs, how it answers and how it counts."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from whybench.chat.prompts import by_likelihood, messages_for
from whybench.chat.reasoning import split_reasoning
from whybench.chat.toolcalls.arguments import Tool
from whybench.engines import Engine, Load, Reply, Server, Stream
from whybench.engines.client.dig import dig, dig_list, dig_size, dig_text
from whybench.engines.likelihood import continuation_logprobs
from whybench.engines.ollama import OllamaServer
from whybench.errors import BadInput
from whybench.execute.context_size import longest
from whybench.execute.conversation import request_for, separate
from whybench.execute.engine_start import (
    require_answer,
    template_hash,
    timeouts_for,
    with_token_limit,
)
from whybench.execute.readability import (
    BLIND_GLANCE_TOKENS,
    began_in_reasoning,
    can_reason,
    require_readable,
)
from whybench.execute.reply_checks import signature_of
from whybench.execute.verify import refuse_rejected_level
from whybench.models.ggml_types import FILE_TYPES, TENSOR_TYPES
from whybench.models.tensors import Contents, Tensor
from whybench.progress import Progress
from whybench.records.round import OLLAMA, Arm, ArmSpec, Weights
from whybench.records.settings import GREEDY, Protocol, Settings
from whybench.records.suite import Message, Suite
from whybench.units import whole_characters

FIRST_CONTEXT = 2048
QUESTION = "Is 91 a prime number? Answer yes or no."
GLANCE_TOKENS = 8
TOOL_PREAMBLE_TOKENS = 1024  # more than any template adds to explain tools
SAMPLE_TOOL: Tool = {
    "name": "is_prime",
    "description": "Tests a number.",
    "parameters": {"type": "object", "properties": {"number": {"type": "integer"}}},
}
TYPES_BY_NAME = {kind.name: kind for kind in TENSOR_TYPES.values()}


@dataclass(frozen=True)
class ProvisionedArm:
    """An arm whose engine and weights are at hand."""

    spec: ArmSpec
    engine: Engine
    load: Load
    weights: Weights | None = None
    draft: Weights | None = None
    max_silence_s: float | None = None

    def as_arm(self) -> Arm:
        """Return all that is known without starting it."""
        return Arm(
            requested=self.spec,
            model=self.weights.name if self.weights else self.spec.model or "unknown",
            weights=self.weights,
            draft=self.draft,
            engine=self.engine.build,
            template_sha256=None,
            sent=_with_sampler(self),
            spelling={},
            effective={},
            reasoning_tokens=0,
        )

    def launch_settings(self, sent: Settings, context: int) -> Settings:
        if not self.weights:
            return sent
        context = min(context, self.weights.trained_context or context)
        return self.engine.complete(self.load, sent.with_defaults(context=context))


@dataclass(frozen=True)
class FirstStart:
    arm: Arm
    reasons: bool
    longest_prompt: int  # in tokens; 0 where the server cannot count them
    specs: Sequence[ArmSpec]  # of the arms that share it, with protocols that it can take
    launched_with: Settings


def start_first_time(
    subject: ProvisionedArm,
    specs: Sequence[ArmSpec],
    suites: Sequence[Suite],
    log: Path,
    progress: Progress,
) -> FirstStart:
    arm = subject.as_arm()
    sent = arm.sent
    launch = subject.launch_settings(sent, FIRST_CONTEXT)
    with subject.engine.start(subject.load, launch, log) as server:
        server.timeouts = timeouts_for(subject.weights, subject.max_silence_s)
        refuse_rejected_level(server, sent)
        reply = _first_reply(server, subject.spec.settings, sent, progress)
        server.refresh(reply)
        for warning in server.warnings:
            progress.warn(warning)
        arm = arm.but(starts_in_reasoning=not server.renders and began_in_reasoning(reply))
        thoughts = separate(reply, server.render(server.body(QUESTION, sent)), server, arm)
        equipped = can_reason(server) and sent.thinking is not False
        arm = arm.but(
            model=arm.model if subject.weights else server.model,
            weights=subject.weights or served_weights(server),
            engine=subject.engine.build,
            template_sha256=template_hash(server),
            sample_prompts=_sample_prompts(server, sent, suites),
            spelling=dict(server.spelling),
            effective=server.read_sampler() | server.effective,
            signature={} if subject.weights else signature_of(reply),
        )
        pinned = subject.engine.build.pinned
        specs = require_readable(
            server, sent, specs, suites, progress, pinned=pinned, first_reply=reply
        )
        arm = arm.but(parsers=server.parsers)
        protocols = [spec.protocol for spec in specs]
        if arm.engine.engine == OLLAMA and any(p.harness == "lm-eval" for p in protocols):
            raise BadInput(
                "protocol.harness=lm-eval sends plain text, and Ollama would put it in a template.",
                "Run the model's file on llama.cpp.",
            )
        if any(by_likelihood(t, p) for p in protocols for suite in suites for t in suite.tests):
            continuation_logprobs(server, QUESTION, [" No."])  # refuses a server that cannot
        counts = server.renders and bool(server.tokenize(QUESTION))
        requests = _requests(server, sent, protocols, suites) if counts else ()
        reasons = equipped or bool(thoughts.reasoning) or not thoughts.closed
        return FirstStart(arm, reasons, longest(requests), specs, launch)


def _sample_prompts(server: Server, sent: Settings, suites: Sequence[Suite]) -> dict[str, str]:
    """Render a question of our own, so that `explain` can show how two arms' prompts differ."""
    samples: dict[str, list[Tool]] = {"question": []}
    if any(test.tools for suite in suites for test in suite.tests):
        samples["with tools"] = [SAMPLE_TOOL]
    asking = [Message(role="user", content=QUESTION)]
    return {
        name: server.mask(whole_characters(rendered))
        for name, tools in samples.items()
        if (rendered := server.render(request_for(server, Protocol(), sent, asking, tools)))
    }


def _requests(
    server: Server, sent: Settings, protocols: Sequence[Protocol], suites: Sequence[Suite]
) -> Iterator[tuple[int, Callable[[], int]]]:
    """Yield for each prompt a bound on its tokens, from its bytes, and a way to count them."""
    frame = server.count_tokens(server.body("?", sent))

    def body(protocol: Protocol, suite: Suite, at: int) -> dict[str, object]:
        test = suite.tests[at]
        return request_for(server, protocol, sent, messages_for(suite, test, protocol), test.tools)

    def count(protocol: Protocol, suite: Suite, at: int) -> int:
        return server.count_tokens(body(protocol, suite, at))

    for protocol in protocols:
        for suite in suites:
            for at, test in enumerate(suite.tests):
                shown = [body(protocol, suite, at)["messages"], test.tools]
                size = len(json.dumps(shown)) + TOOL_PREAMBLE_TOKENS * bool(test.tools)
                yield frame + size, partial(count, protocol, suite, at)


def _with_sampler(subject: ProvisionedArm) -> Settings:
    settings = subject.spec.settings
    published = subject.weights.published_sampling if subject.weights else {}
    if settings.sampling != "published":
        published = {}
    elif not published:
        raise BadInput(
            f"No published sampling values are known for {subject.spec.model or 'this model'}.",
            "Take them from its model card, and give them with --set temperature=… and so on.",
        )
    else:
        published = {"temperature": 1, **published}  # transformers' default, where none is named
    defaults = Settings.model_validate({**GREEDY, **published, "prompt_cache": False})
    return settings.with_defaults(**defaults.given())


def _first_reply(server: Server, asked: Settings, sent: Settings, progress: Progress) -> Reply:
    """Ask a first question. A default field that a strict server refuses is then left out."""

    def before_reasoning(stream: Stream) -> bool:
        return not (stream.reasoning or split_reasoning(stream.content).reasoning)

    probe = with_token_limit(sent, GLANCE_TOKENS if server.renders else BLIND_GLANCE_TOKENS)
    while failure := (reply := server.ask(server.body(QUESTION, probe), before_reasoning)).failure:
        named = set(re.findall(r"\w+", failure.message)) if failure.status in (400, 422) else set()
        refused = {
            field
            for setting, fields in server.spelling.items()
            for field in fields
            if field.partition(".")[0] in named and setting not in ("max_tokens", "temperature")
            if len(fields) > 1 or getattr(asked, setting) is None
        }
        if not refused:
            break
        server.spelling = {
            setting: tuple(field for field in fields if field not in refused)
            for setting, fields in server.spelling.items()
        }
        progress.warn(f"The server refuses {', '.join(sorted(refused))}, which will not be sent.")
    return require_answer(reply)


def served_weights(server: Server) -> Weights | None:
    """Describe an Ollama's GGUF file as we would describe it on disk."""
    # With an adapter, the file is only a part of the model.
    if not isinstance(server, OllamaServer) or server.stored.has_adapter:
        return None
    sha256, info = server.stored.file_sha256, dig(server.stored.shown, "model_info")
    listed = dig_list(server.stored.shown, "tensors")
    tensors = tuple(filter(None, map(_tensor, listed)))
    if not (sha256 and tensors) or len(tensors) < len(listed):
        return None
    architecture, file_type = (
        dig_text(info, "general.architecture"),
        dig(info, "general.file_type"),
    )
    contents = Contents(
        tensors,
        declared_quant=FILE_TYPES.get(file_type) if isinstance(file_type, int) else None,
        architecture=architecture,
        trained_context=dig_size(info, f"{architecture}.context_length"),
    )
    return Weights(
        name=server.model,
        format="gguf",
        sha256=sha256,
        revision=None,
        source_sha256=None,
        quant=contents.declared_quant or contents.commonest_kind,
        bits_per_weight=round(contents.bits_per_weight, 4),
        parameters=contents.parameters,
        size_bytes=sum(tensor.size_bytes for tensor in tensors),
        architecture=architecture,
        trained_context=contents.trained_context,
    )


def _tensor(listed: object) -> Tensor | None:
    kind = TYPES_BY_NAME.get(str(dig(listed, "type")))
    weights = dig_size(math.prod(dig_size(length) or 0 for length in dig_list(listed, "shape")))
    if not (kind and weights):
        return None
    return Tensor(kind.name, weights, weights * kind.block_bytes // kind.block_weights)
