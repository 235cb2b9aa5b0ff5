"""Reads the settings that llama.cpp really uses, from its log, /props and /slots."""

import re
from typing import Any

import httpx
from pydantic import JsonValue

from whybench.engines.client.dig import dig, dig_list
from whybench.engines.client.server import query

# Parameters of one request, which say nothing of how the engine is set up.
PER_REQUEST = ("seed", "max_tokens", "n_predict", "stream", "generation_prompt", "lora")
OUR_NAMES = {"repeat_last_n": "penalty_window"}
# Other operations have names that start alike, such as "Flash Attention over K/V rows".
FLASH_ATTENTION = (
    r"(?:flash_attn += |Flash Attention (?:(?:was auto|not supported), set to )?)"
    r"(enabled|disabled|[01]\b)"
)


def read_log(log: str) -> dict[str, JsonValue]:
    """Give only what the log states. The last statement counts since fitting loads a model too."""
    log = re.split(r"loading draft model", log)[0]

    def last(pattern: str) -> Any:
        return next(reversed(re.findall(pattern, log)), None)

    facts: dict[str, JsonValue] = {}
    if threads := last(r"n_threads = (\d+)"):
        facts["threads"] = int(threads)
    if cpu := last(r"system_info: .*\bCPU : (.*)"):
        facts["cpu_features"] = " ".join(re.findall(r"(\w+) = 1\b", cpu)).lower()
    if buffers := re.findall(r"(\S+) model buffer size", log):
        gpus = sorted({name.split("_")[0] for name in buffers if not _is_host_buffer(name)})
        facts["device"] = ",".join(gpus) or "cpu"
        offload = last(r"offloaded (\d+)/(\d+) layers")
        if offload or not gpus:
            facts["gpu_layers"] = int(offload[0]) if gpus else 0
        if offload:
            facts["layers"] = int(offload[1])
    if kinds := last(r"K \((\w+)\):.* V \((\w+)\):"):
        facts["kv_cache_type"] = "/".join(dict.fromkeys(kinds))
    if flash := last(FLASH_ATTENTION):
        facts["flash_attention"] = flash in ("enabled", "1")
    return facts


def _is_host_buffer(name: str) -> bool:
    return name.startswith(("CPU", "AMX", "BLAS")) or name.endswith("_Host")


def read_props(props: Any) -> dict[str, JsonValue]:
    """Read /props. The context is one slot's, which is all that a test can use."""
    facts = {
        "context": dig(props, "default_generation_settings", "n_ctx"),
        "slots": dig(props, "total_slots"),
    }
    return {name: value for name, value in facts.items() if value}


def read_sampler(http: httpx.Client) -> dict[str, JsonValue]:
    """Read the last request's parameters as the engine took them, with its own defaults."""
    used = [slot for slot in dig_list(query(http, "/slots")) if dig(slot, "params")]
    latest: Any = max(used, key=lambda slot: slot.get("id_task", 0), default={})
    return {
        OUR_NAMES.get(name, name): round(value, 6) if isinstance(value, float) else value
        for name, value in latest.get("params", {}).items()
        if name not in PER_REQUEST
    }
