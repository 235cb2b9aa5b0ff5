"""A scripted server with a toy model behind it, which honours, drops or only echoes each field.

Further keys of its script:
  reads     the request fields that take effect; all others are accepted and dropped
  echoes    repeats every field back, in each reply and at /slots
  renders   shows its prompt at /apply-template
  reasons   the model thinks before it answers
  noise     the chance, at each token, that a reply takes another path than it did before
  habit     what it samples with where a field is dropped, if not greedily
  seed      of the model, and of its noise
"""

import contextlib
import random
import zlib
from functools import cache
from pathlib import Path
from unittest import mock

import jinja2

from tests.scripted.direct import directly
from tests.scripted.server import ScriptedServer
from whybench.engines import Attached, Load
from whybench.engines.client.field_names import COMMON
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.preflight import run_preflight
from whybench.execute.verify import arms as verification
from whybench.execute.verify import verify_arms
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.round import ArmSpec
from whybench.records.settings import Settings
from whybench.workflows.verify import STAND_IN

SYSTEM = "system"  # stands for the system message among the fields
FIELDS = {
    **COMMON,
    "system_prompt": (SYSTEM,),
    "reasoning_budget": ("chat_template_kwargs.thinking_budget",),  # the template's field alone
}
EVERY_FIELD = [fields[0] for fields in FIELDS.values()]
WORDS = [a + b for a in ("ba", "de", "fi", "go", "ku", "la", "mo", "ne") for b in "nrst"]
THOUGHT_TOKENS = {"low": 8, "medium": 20, "high": 44}
ANSWER_TOKENS = 40


class KnobServer(ScriptedServer):
    def __init__(self, script):
        super().__init__({"reads": EVERY_FIELD, "seed": 0, "noise": 0, **script})
        self.chance = random.Random(self.script["seed"])

    def read(self, body, *fields):
        """The value in the first of these fields that the server reads, if it was sent."""
        for field in fields:
            outer, _, inner = field.partition(".")
            value = body.get(outer, {}).get(inner) if inner else body.get(outer)
            if field in self.script["reads"] and value is not None:
                return value
        return self.script.get("habit", {}).get(fields[0])

    def effort(self, body):
        fields = FIELDS["reasoning_effort"][0], "reasoning_effort"
        return self.read(body, *fields) or "medium"

    def thinks(self, body):
        return self.script.get("reasons") and self.read(body, FIELDS["thinking"][0]) is not False

    def prompt(self, body):
        kept = [
            m for m in body["messages"] if m["role"] != SYSTEM or SYSTEM in self.script["reads"]
        ]
        opening = "\n<think>" if self.thinks(body) else ""
        return "\n".join([f"effort={self.effort(body)}", *(m["content"] for m in kept)]) + opening

    def render(self, body):
        return self.prompt(body) if self.script.get("renders") else None

    def tokens(self, body, count):
        """Each token follows from those before it. Most are certain, whatever the settings."""
        sampling = (self.read(body, "temperature") or 0) > 0 and not (
            self.read(body, "top_k") == 1
            or (self.read(body, "top_p") or 1) < 0.05
            or (self.read(body, "min_p") or 0) > 0.95
        )
        seed = self.read(body, "seed")
        sampler = random.Random(self.chance.random() if seed is None else seed)
        penalties = [
            (self.read(body, "repeat_penalty", "repetition_penalty") or 1) - 1,
            self.read(body, "presence_penalty"),
            self.read(body, "frequency_penalty"),
        ]
        said, state = [], _mixed(self.script["seed"], body["messages"][-1]["content"])
        for _ in range(count):
            state = _mixed(state, "")
            if state % 7 == 0:  # here the rest of the prompt has its say
                state = _mixed(state, self.prompt(body))
            if sampling and sampler.random() < 0.5:
                state = _mixed(state, sampler.random())
            if any(penalties) and WORDS[state % len(WORDS)] in said:
                state = _mixed(state, "penalty" * sum(map(bool, penalties)))
            if self.chance.random() < self.script["noise"]:
                state = _mixed(state, self.chance.random())
            said.append(WORDS[state % len(WORDS)])
        return [f" {word}" for word in said]

    def respond(self, body):
        super().respond(body)
        thought = 0
        if self.thinks(body):
            spread = self.chance.lognormvariate(0, 0.4) if self.script["noise"] else 1
            thought = round(THOUGHT_TOKENS.get(self.effort(body), 20) * spread) + 24
            budget = self.read(body, FIELDS["reasoning_budget"][0], "thinking_token_budget")
            thought = thought if budget is None else min(thought, budget)
        whole = thought + ANSWER_TOKENS
        cap = self.read(body, "max_tokens") or whole
        tokens = self.tokens(body, min(whole, cap))
        finish = "length" if cap < whole else "stop"
        for stop in self.read(body, "stop") or ():
            if cut := [at for at, token in enumerate(tokens) if stop in token]:
                tokens, finish = tokens[: cut[0]], "stop"
        usage = {"prompt_tokens": len(self.prompt(body).split())}
        action = {"reasoning": tokens[:thought], "content": tokens[thought:], "finish": finish}
        if self.script.get("echoes"):
            echo = {field: body[field] for field in body if field != "messages"}
            self.script["routes"] = {"/slots": [{"params": echo}]}
            action["extra"] = {"generation_settings": echo}
            usage["completion_tokens"] = min(len(tokens), body["max_tokens"])
        return action | {"usage": usage}


def _mixed(state, salt):
    return zlib.crc32(f"{state}{salt}".encode()) * 2654435761 >> 16


_host = cache(describe_host)


def verified(server, *arms, progress=None, weights=None, defaults=False, **options):
    """The arms, each given as its settings, after the survey and the probes on this server.

    The values that whybench sends unasked are probed only with `defaults`.
    """
    unprobed = mock.patch.object(verification, "_defaults", return_value=[])
    subjects = [
        ProvisionedArm(
            ArmSpec(name=str(number), url=server.url, settings=Settings(**settings)),
            Attached(server.url, None),
            Load(None),
            weights,
        )
        for number, settings in enumerate(arms)
    ]
    with directly(server), contextlib.nullcontext() if defaults else unprobed:
        rigs = run_preflight(subjects, [STAND_IN], _host(), Path("unused"), Progress())
        rigs = verify_arms(rigs, Path("unused"), progress or Progress(), **options)
    return [rig.arm for rig in rigs]


def without(*settings):
    return [field for field in EVERY_FIELD if all(field not in FIELDS[name] for name in settings)]


def finding(arm, subject):
    (found,) = [knob for knob in arm.knobs if knob.subject == subject]
    return found


def probed(server, name, value, **others):
    (arm,) = verified(server, {name: value, **others})
    return finding(arm, name)


class TemplateServer(KnobServer):
    """Renders the Jinja text in `jinja`, and refuses whatever that refuses."""

    def __init__(self, script):
        props = {"chat_template": script["jinja"]}
        super().__init__({"props": props, "template": "", **script})
        self.template = jinja2.Template(script["jinja"])

    def render(self, body):
        def refuse(message):
            raise ValueError(message)

        variables = body.get("chat_template_kwargs", {}) | self.script.get("variables", {})
        with contextlib.suppress(ValueError):
            return self.template.render(
                variables, messages=body["messages"], raise_exception=refuse
            )
        return None


KNOBS = {
    "reasoning_effort": "high",
    "thinking": False,
    "reasoning_budget": 64,
    "temperature": 0.7,
    "top_p": 0.9,
    "top_k": 40,
    "min_p": 0.05,
    "sampler_seed": 7,
    "repeat_penalty": 1.1,
    "presence_penalty": 0.5,
    "frequency_penalty": 0.5,
    "max_tokens": 100,
    "stop": ("END",),
    "system_prompt": "Be brief.",
}
