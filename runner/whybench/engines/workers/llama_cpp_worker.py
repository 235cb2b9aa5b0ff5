"""llama-cpp-python, through its public Python API."""

import codecs
import ctypes
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import llama_cpp
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

if TYPE_CHECKING:
    from .serving import JsonObject, Token, Validator, flag, reasoning_budget, serve, shared_prefix
else:
    from serving import JsonObject, Token, Validator, flag, reasoning_budget, serve, shared_prefix

PENALTY_WINDOW = 64
BATCH_TOKENS = 512  # the package's default
MAX_TOKEN_BYTES = 4096
GGML_TYPE_BF16 = 30  # the only cache type that the package has no name for


class LlamaCppBackend:
    def __init__(self, launch: JsonObject) -> None:
        layers, kind = launch["gpu_layers"], launch["kv_cache_type"] or "f16"
        cache_type = (
            GGML_TYPE_BF16 if kind == "bf16" else getattr(llama_cpp, f"GGML_TYPE_{kind.upper()}")
        )
        self.llama = llama_cpp.Llama(
            launch["model"],
            n_ctx=launch["context"],
            n_threads=launch["threads"],
            n_threads_batch=launch["threads"],
            n_gpu_layers=-1 if layers == "all" else layers,
            op_offload=layers != 0,  # or prompts would still be read on a GPU
            flash_attn=bool(launch["flash_attention"]),
            type_k=cache_type,
            type_v=cache_type,
            n_ubatch=int(flag(launch, "-ub", BATCH_TOKENS)),
            yarn_attn_factor=flag(launch, "--yarn-attn-factor", 1.0),
            last_n_tokens_size=PENALTY_WINDOW,
        )
        self.finish_log()
        self.memory = llama_cpp.llama_get_memory(self.llama.ctx)
        self.vocabulary = llama_cpp.llama_model_get_vocab(self.llama.model)
        self.endings = {
            token
            for token in range(self.llama.n_vocab())
            if llama_cpp.llama_vocab_is_eog(self.vocabulary, token)
        }
        bos, eos = (
            self.piece(token).decode(errors="replace") if token >= 0 else ""
            for token in (self.llama.token_bos(), self.llama.token_eos())
        )
        template = launch["chat_template"] or self.llama.metadata.get("tokenizer.chat_template")
        self.formatter = template and Jinja2ChatFormatter(template, eos_token=eos, bos_token=bos)
        self.props: JsonObject = {
            "chat_template": template,
            "bos_token": bos,
            "effective": {
                "context": self.llama.n_ctx(),
                "slots": 1,
                "penalty_window": PENALTY_WINDOW,
            },
        }

    def finish_log(self) -> None:
        """Say what llama-server would, for the same reader, and then log nothing for a token."""
        threads = llama_cpp.llama_n_threads(self.llama.ctx)
        features = llama_cpp.llama_print_system_info().decode()
        print(f"system_info: n_threads = {threads} | {features}")
        self.llama.verbose = False
        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)

    def render(self, messages: list[JsonObject], arguments: JsonObject) -> str:
        if not self.formatter:
            raise ValueError("this model has none; give one with the setting chat_template")
        return str(self.formatter(messages=messages, **arguments).prompt)

    def tokenize(self, text: str, *, add_special: bool = False) -> list[int]:
        return list(self.llama.tokenize(text.encode(), add_bos=add_special, special=True))

    def piece(self, token: int) -> bytes:
        """Not Llama.detokenize, which garbles a token of more than 32 bytes."""
        buffer = ctypes.create_string_buffer(MAX_TOKEN_BYTES)
        size = llama_cpp.llama_token_to_piece(self.vocabulary, token, buffer, len(buffer), 0, True)
        return buffer.raw[:size]

    def decode(self, tokens: Sequence[int]) -> str:
        return b"".join(map(self.piece, tokens)).decode(errors="replace")

    def parse_calls(self, text: str, tools: list[JsonObject]) -> tuple[str, list[JsonObject]]:
        """The package has no parser that follows a model's own template."""
        return text, []

    def reuse_cache(self, prompt: list[int], wanted: bool) -> int:
        return self.rewind(shared_prefix(list(self.llama.eval_tokens), prompt) if wanted else 0)

    def rewind(self, length: int) -> int:
        """Gives the tokens kept, which is none if the model's state cannot be cut."""
        if length and llama_cpp.llama_memory_seq_rm(self.memory, 0, length, -1):
            self.llama.n_tokens = length
            return length
        self.llama.reset()
        llama_cpp.llama_memory_clear(self.memory, False)
        return 0

    def read_up_to_last_batch(self, prompt: list[int], check: Validator) -> list[int]:
        """Gives the tokens that are left. The batches are those that the package would make."""
        while len(rest := prompt[self.llama.n_tokens :]) > self.llama.n_batch:
            self.llama.eval(rest[: self.llama.n_batch])
            check()
        return rest

    def generate(
        self, prompt: list[int], request: JsonObject, budget: int, check: Validator
    ) -> Iterator[Token]:
        self.llama.set_seed(request["seed"])
        reply: list[int] = []
        limit = reasoning_budget(self, request)

        def enforce_budget(_: Any, logits: Any) -> Any:
            if limit and (forced := limit.forced_token(len(reply), lambda: reply)) is not None:
                logits[:], logits[forced] = -np.inf, 0
            return logits

        processors = [self.forbid_endings] * request["ignore_eos"] + [enforce_budget] * bool(limit)
        tokens = self.llama.generate(
            self.read_up_to_last_batch(prompt, check),
            reset=False,
            temp=request["temperature"],
            top_k=request["top_k"],
            top_p=request["top_p"],
            min_p=request["min_p"],
            repeat_penalty=request["repeat_penalty"],
            presence_penalty=request["presence_penalty"],
            frequency_penalty=request["frequency_penalty"],
            logits_processor=processors or None,
        )
        text = codecs.getincrementaldecoder("utf-8")(errors="replace")
        for _, token in zip(range(budget), tokens, strict=False):
            reply.append(token)
            ends = token in self.endings
            logprobs = self.likeliest(token, top) if (top := request["top_logprobs"]) else []
            yield Token(text.decode(b"" if ends else self.piece(token)), ends, logprobs=logprobs)

    def likeliest(self, taken: int, top: int) -> list[tuple[int, float]]:
        row = self.last_logprobs()
        return [(token, float(row[token])) for token in [taken, *np.argsort(-row)[:top].tolist()]]

    def forbid_endings(self, _: Any, logits: Any) -> Any:
        logits[list(self.endings)] = -np.inf
        return logits

    def logprobs(
        self, context: list[int], continuations: list[list[int]], check: Validator
    ) -> Iterator[list[float]]:
        after_context = self.next_logprobs(context, check)
        for tokens in continuations:
            self.rewind(len(context))
            values = [float(after_context[tokens[0]])]
            for at in range(1, len(tokens)):
                check()
                values.append(float(self.next_logprobs(context + tokens[:at], check)[tokens[at]]))
            yield values

    def next_logprobs(self, tokens: list[int], check: Validator) -> Any:
        self.llama.eval(self.read_up_to_last_batch(tokens, check))
        return self.last_logprobs()

    def last_logprobs(self) -> Any:
        logits = llama_cpp.llama_get_logits_ith(self.llama.ctx, -1)
        return self.llama.logits_to_logprobs(np.ctypeslib.as_array(logits, (self.llama.n_vocab(),)))

    def peak_bytes(self) -> None:
        """llama.cpp keeps no such count."""


if __name__ == "__main__":
    serve(LlamaCppBackend)
