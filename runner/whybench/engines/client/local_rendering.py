"""Renders a chat template in the runner, for turns that an engine will not show."""

import json
import re
from datetime import datetime
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from whybench.engines.workers.serving import as_templates_want

# transformers' own statement, which marks the text to train on and writes nothing.
TRAINING_MARK = re.compile(r"\{%(-?)\s*(?:end)?generation\s*(-?)%\}")


def render_template(
    template: str, messages: list[dict[str, Any]], tools: list[dict[str, Any]], *, thinking: bool
) -> str | None:
    """Render as transformers does: in Jinja's sandbox, since a template is a stranger's code."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = json.dumps
    try:
        return environment.from_string(TRAINING_MARK.sub(r"{%\1 set _ = 0 \2%}", template)).render(
            messages=[as_templates_want(message) for message in messages],
            tools=tools or None,
            add_generation_prompt=True,
            enable_thinking=thinking,
            thinking=thinking,
            raise_exception=_raise,
            strftime_now=datetime.now().strftime,
            bos_token="",
            eos_token="</s>",
        )
    except Exception:  # a template may raise anything
        return None


def _raise(message: str) -> NoReturn:
    raise ValueError(message)
