"""From our one name for a setting to the request fields that an engine reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from whybench.records.settings import Settings

# For each setting, the fields that carry it. A dot leads into an object.
Spelling = Mapping[str, tuple[str, ...]]
Prompt = str | Sequence[dict[str, Any]]  # the user's message, or a conversation as it is sent

TEMPLATE_ARGS = "chat_template_kwargs"
BUDGET_FIELD = "thinking_budget_tokens"  # llama-server's

COMMON: Spelling = {
    "temperature": ("temperature",),
    "top_p": ("top_p",),
    "top_k": ("top_k",),
    "min_p": ("min_p",),
    "sampler_seed": ("seed",),
    "repeat_penalty": ("repeat_penalty",),
    "presence_penalty": ("presence_penalty",),
    "frequency_penalty": ("frequency_penalty",),
    "max_tokens": ("max_tokens",),
    "stop": ("stop",),
    "prompt_cache": ("cache_prompt",),
    "reasoning_effort": (
        f"{TEMPLATE_ARGS}.reasoning_effort",
        f"{TEMPLATE_ARGS}.reasoning_strength",
    ),
    "thinking": (f"{TEMPLATE_ARGS}.enable_thinking", f"{TEMPLATE_ARGS}.thinking"),
    "reasoning_budget": (f"{TEMPLATE_ARGS}.thinking_budget", BUDGET_FIELD),
}
# Servers drop the fields that they do not know, so each setting is sent under all its names.
ALL_KNOWN: Spelling = {
    **COMMON,
    "repeat_penalty": ("repeat_penalty", "repetition_penalty"),
    "reasoning_effort": (*COMMON["reasoning_effort"], "reasoning_effort", "reasoning.effort"),
    "thinking": (*COMMON["thinking"], "enable_thinking"),
    "reasoning_budget": (*COMMON["reasoning_budget"], "thinking_token_budget"),  # vLLM's
}


def request_body(prompt: Prompt, settings: Settings, spelling: Spelling) -> dict[str, Any]:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    if (system := settings.system_prompt) is not None:
        if messages[0]["role"] == "system":  # many templates take only one
            system += f"\n\n{messages.pop(0)['content']}"
        messages.insert(0, {"role": "system", "content": system})
    body: dict[str, Any] = {"messages": messages}
    for setting, fields in spelling.items():
        if (value := getattr(settings, setting)) is not None:
            for field in fields:
                outer, _, inner = field.partition(".")
                body = _merge(body, {outer: {inner: value} if inner else value})
    if settings.template_args:
        body = _merge(body, {TEMPLATE_ARGS: settings.template_args})
    return _merge(body, settings.extra_body or {})


def _merge(below: dict[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        both_objects = isinstance(value, dict) and isinstance(below.get(key), dict)
        merged[key] = below[key] | value if both_objects else value
    return merged
