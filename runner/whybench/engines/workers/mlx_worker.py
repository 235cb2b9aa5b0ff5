"""mlx-lm, through its public Python API."""

import copy
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import mlx.core as mx
import mlx_lm
from mlx_lm.generate import maybe_quantize_kv_cache
from mlx_lm.models.cache import can_trim_prompt_cache, make_prompt_cache, trim_prompt_cache
from mlx_lm.sample_utils import make_logits_processors, make_sampler

if TYPE_CHECKING:
    from .budget import ReasoningBudget
    from .serving import JsonObject, Token, Validator, flag, reasoning_budget, serve, shared_prefix
else:
    from serving import JsonObject, Token, Validator, flag, reasoning_budget, serve, shared_prefix

PENALTY_WINDOW = 64  # llama.cpp's, so that a penalty means the same on both
KV_BITS = {"q8_0": 8, "q4_0": 4}
KV_GROUP_SIZE = 64  # these two are mlx-lm's defaults
DRAFT_TOKENS = 2
BATCH_TOKENS = 512


class MlxBackend:
    def __init__(self, launch: JsonObject) -> None:
        if launch["gpu_layers"] == 0:
            mx.set_default_device(mx.cpu)
        else:
            keep_weights_wired()
        trust = {"trust_remote_code": launch["trust_remote_code"]}
        # A converted model names the parser for its own template, so have that inferred anew.
        given = {"chat_template": launch["chat_template"], "tool_parser_type": None}
        template = given if launch["chat_template"] else {}
        self.model, self.tokenizer = mlx_lm.load(launch["model"], trust | template, **trust)
        self.draft = mlx_lm.load(launch["draft"], trust, **trust)[0] if launch["draft"] else None
        self.kv_bits = KV_BITS.get(launch["kv_cache_type"])
        if self.kv_bits:
            self.require_quantisable_cache()
        step = int(flag(launch, "-ub", 0))
        self.prefill = {"prefill_step_size": step} if step else {}
        if (factor := flag(launch, "--yarn-attn-factor", 1)) != 1:
            nudge_scales(self.model, factor)
        self.cache: list[Any] = []
        self.cached: list[int] = []
        on_gpu = mx.default_device() == mx.gpu
        self.props = {
            "chat_template": self.tokenizer.chat_template,
            "bos_token": self.tokenizer.bos_token,
            "effective": {
                "context": launch["context"],
                "slots": 1,
                "device": "gpu" if on_gpu else "cpu",
                "gpu_layers": len(self.model.layers) if on_gpu else 0,
                "layers": len(self.model.layers),
                "kv_cache_type": launch["kv_cache_type"] if self.kv_bits else "model",
                "penalty_window": PENALTY_WINDOW,
            },
        }

    def require_quantisable_cache(self) -> None:
        """Try the quantised cache on one token, since mlx-lm finds out only in mid-request."""
        for model in filter(None, [self.model, self.draft]):
            cache = make_prompt_cache(model)
            try:
                for _ in range(2):  # the second token reads the quantised cache
                    mx.eval(model(mx.array([[0]]), cache=cache))
                    maybe_quantize_kv_cache(cache, 0, KV_GROUP_SIZE, self.kv_bits)
            except (NotImplementedError, ValueError) as error:
                kinds = {type(layer).__name__ for layer in cache}
                why = "it has sliding windows" if "RotatingKVCache" in kinds else str(error)
                sys.exit(f"Refused: MLX cannot quantise this model's KV cache, because {why}")

    def render(self, messages: list[JsonObject], arguments: JsonObject) -> str:
        rendered: str = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **arguments
        )
        return rendered

    def tokenize(self, text: str, *, add_special: bool = False) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=add_special))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens)))

    def parse_calls(self, text: str, tools: list[JsonObject]) -> tuple[str, list[JsonObject]]:
        if not self.tokenizer.has_tool_calling:
            return text, []
        before, *blocks = text.split(self.tokenizer.tool_call_start)
        end, calls = self.tokenizer.tool_call_end, []
        for block in blocks:
            parsed = self.tokenizer.tool_parser(block.partition(end)[0] if end else block, tools)
            calls += parsed if isinstance(parsed, list) else [parsed]
        return before.strip(), calls

    def reuse_cache(self, prompt: list[int], wanted: bool) -> int:
        reusable = wanted and self.cache and can_trim_prompt_cache(self.cache)
        kept = shared_prefix(self.cached, prompt) if reusable else 0
        if kept:
            for layer in self.cache:
                trim_prompt_cache([layer], layer.offset - kept)
        else:
            models = [self.model, self.draft] if self.draft else [self.model]
            self.cache = [layer for model in models for layer in make_prompt_cache(model)]
            mx.clear_cache()
        self.cached = prompt[:kept]
        return kept

    def generate(
        self, prompt: list[int], request: JsonObject, budget: int, check: Validator
    ) -> Iterator[Token]:
        mx.reset_peak_memory()
        mx.random.seed(request["seed"])
        penalty = request["repetition_penalty"]
        forbidden = self.tokenizer.eos_token_ids if request["ignore_eos"] else ()
        processors = make_logits_processors(
            logit_bias=dict.fromkeys(forbidden, -math.inf),
            repetition_penalty=None if penalty == 1 else penalty,
            repetition_context_size=PENALTY_WINDOW,
            presence_penalty=request["presence_penalty"],
            presence_context_size=PENALTY_WINDOW,
            frequency_penalty=request["frequency_penalty"],
            frequency_context_size=PENALTY_WINDOW,
        )
        if limit := reasoning_budget(self, request):
            processors.append(enforcing(limit))
        rows: dict[int, Any] = {}
        if top := request["top_logprobs"]:
            processors.insert(0, recording(rows))
        responses = mlx_lm.stream_generate(
            self.model,
            self.tokenizer,
            prompt[len(self.cached) :],
            max_tokens=budget,
            draft_model=self.draft,
            num_draft_tokens=DRAFT_TOKENS,
            prompt_cache=self.cache,
            prompt_progress_callback=lambda *_: check(),
            kv_bits=self.kv_bits,
            kv_group_size=KV_GROUP_SIZE,
            quantized_kv_start=0,
            sampler=make_sampler(
                request["temperature"], request["top_p"], request["min_p"], top_k=request["top_k"]
            ),
            logits_processors=processors,
            **self.prefill,
        )
        proposing = self.draft is not None
        for made, response in enumerate(responses):
            self.cached = prompt
            # mlx-lm keeps no count, but proposes afresh after each token of the model's own.
            drafted = min(DRAFT_TOKENS, budget - made) if proposing else 0
            proposing = self.draft is not None and not response.from_draft
            ends = response.finish_reason == "stop"
            logprobs = likeliest(rows[min(rows) + made], response.token, top) if top else []
            yield Token(response.text, ends, drafted, response.from_draft, logprobs)

    def logprobs(
        self, context: list[int], continuations: list[list[int]], check: Validator
    ) -> Iterator[list[float]]:
        cache = make_prompt_cache(self.model)
        for batch in batches(context[:-1]):
            self.read(batch, cache, check)  # MLX is lazy, so these logits are never computed
        after_context = normalise(self.read(context[-1:], cache, check))[0]
        for first, *rest in continuations:
            values, own = [after_context[first].item()], copy.deepcopy(cache)
            for batch, wanted in zip(batches([first, *rest][:-1]), batches(rest), strict=True):
                rows = normalise(self.read(batch, own, check))
                values += rows[mx.arange(len(wanted)), mx.array(wanted)].tolist()
            yield values

    def read(self, tokens: list[int], cache: list[Any], check: Validator) -> Any:
        """The logits after each token."""
        check()
        logits = self.model(mx.array([tokens]), cache=cache)[0]
        maybe_quantize_kv_cache(cache, 0, KV_GROUP_SIZE, self.kv_bits)
        mx.eval([layer.state for layer in cache])
        return logits

    def peak_bytes(self) -> int:
        return int(mx.get_peak_memory())


def keep_weights_wired() -> None:
    """Raise the wired limit for good, as mlx-lm's server does.

    Its generator raises the limit for each request and then restores it, which would unwire the
    weights after every reply, and wire them again within the next prompt's time.
    """
    if mx.metal.is_available():
        device_info = getattr(mx, "device_info", None) or mx.metal.device_info  # in older versions
        mx.set_wired_limit(device_info()["max_recommended_working_set_size"])


def nudge_scales(model: Any, factor: float) -> None:
    """Scale attention and positions by a placebo's few millionths, so that they round otherwise."""
    for module in model.modules():
        if isinstance(getattr(module, "scale", None), float):
            module.scale *= factor


def enforcing(budget: "ReasoningBudget") -> Callable[[Any, Any], Any]:
    """Return a logits processor that leaves only the closing tag once the budget is used."""
    prompt_size: int | None = None  # how much of the prompt mlx-lm passes on varies

    def process(tokens: Any, logits: Any) -> Any:
        nonlocal prompt_size
        prompt_size = tokens.size if prompt_size is None else prompt_size
        forced = budget.forced_token(
            tokens.size - prompt_size, lambda: tokens[prompt_size:].tolist()
        )
        if forced is None:
            return logits
        return mx.where(mx.arange(logits.shape[-1]) == forced, mx.zeros_like(logits), -math.inf)

    return process


def recording(rows: dict[int, Any]) -> Callable[[Any, Any], Any]:
    """Return a logits processor that keeps log-probabilities by position. A draft's come first."""

    def process(tokens: Any, logits: Any) -> Any:
        rows[tokens.size] = normalise(logits).reshape(-1)
        return logits

    return process


def likeliest(row: Any, taken: int, top: int) -> list[tuple[int, float]]:
    return [(token, row[token].item()) for token in [taken, *mx.argsort(-row)[:top].tolist()]]


def batches(tokens: list[int]) -> list[list[int]]:
    return [tokens[at : at + BATCH_TOKENS] for at in range(0, len(tokens), BATCH_TOKENS)]


def normalise(logits: Any) -> Any:
    """In float32, since bfloat16 would give log-probabilities in steps as coarse as 0.5."""
    exact = logits.astype(mx.float32)
    return exact - mx.logsumexp(exact, axis=-1, keepdims=True)


if __name__ == "__main__":
    serve(MlxBackend)
