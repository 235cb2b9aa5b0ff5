"""Scripts under which the scripted server answers the identity routes of well-known servers.

The shapes follow each server's own reference; the values are made up.
"""

import json

from tests.scripted.server import Handler, ScriptedServer


class RoutedHandler(Handler):
    """Adds `posts` (routes), `loaded` (routes once a reply was asked for) and `otherwise`."""

    def do_GET(self):
        script = self.server.script
        if self.server.asked[self.server.unloaded_at :] and self.path in script.get("loaded", {}):
            return self.send_json(200, script["loaded"][self.path])
        if "otherwise" in script and self.path not in script["routes"]:
            return self.send_json(200, script["otherwise"])
        return super().do_GET()

    def do_POST(self):
        if self.path in ("/api/chat", "/api/generate"):
            return self.chat_natively()
        if self.path not in (posts := self.server.script.get("posts", {})):
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))
        return self.send_json(200, posts[self.path])

    def chat_natively(self):
        """Answer as an Ollama that cannot show its prompt, with the script's `lines` or ok."""
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body.get("keep_alive") == 0:
            self.server.unloaded_at = len(self.server.asked)
        if "messages" not in body or body.get("stream") is False:
            return self.send_json(200, {"done": True})
        self.server.respond(body)
        done = {"done": True, "done_reason": "stop", "prompt_eval_count": 7, "eval_count": 2}
        self.begin(200, "application/x-ndjson")
        for line in self.server.script.get("lines", [{"message": {"content": "ok"}}, done]):
            self.wfile.write((line if isinstance(line, str) else json.dumps(line) + "\n").encode())
        return None


class Impostor(ScriptedServer):
    def __init__(self, script):
        super().__init__(script)
        self.RequestHandlerClass = RoutedHandler
        self.unloaded_at = 0  # how many replies had been asked for by then


def stamped(fingerprint):
    return {"": {"content": ["ok"], "extra": {"system_fingerprint": fingerprint}}}


def llama_server(build="b9222-3c585b3", size=143_025_408):
    meta = {"n_params": 134_515_008, "size": size, "n_ctx_train": 8192}
    return {
        "routes": {"/v1/models": {"data": [{"id": "m", "owned_by": "llamacpp", "meta": meta}]}},
        "props": {
            "default_generation_settings": {"n_ctx": 2048},
            "total_slots": 4,
            "build_info": build,
            "model_path": "/home/someone/models/m-Q8_0.gguf",
            "chat_template": "{{ messages }}",
            "bos_token": "<s>",
            "media_marker": "<__media_random__>",
        },
        "template": "{prompt}",
    }


def ollama(version="0.12.6", digest="a" * 64):
    details = {"format": "gguf", "family": "llama", "quantization_level": "Q4_K_M"}
    stored = {"name": "m:latest", "digest": digest, "size": 4_000_000_000, "details": details}
    model_info = {
        "general.architecture": "llama",
        "general.parameter_count": 8_000_000_000,
        "llama.context_length": 131_072,
    }
    return {
        "models": ["m:latest"],
        "routes": {
            "/api/version": {"version": version},
            "/api/tags": {"models": [{"name": "other:latest"}, stored]},
            "/api/ps": {"models": []},
        },
        "loaded": {"/api/ps": {"models": [stored | {"context_length": 4096}]}},
        "posts": {"/api/show": {"template": "{{ .Prompt }}", "model_info": model_info}},
        "replies": stamped("fp_ollama"),
    }


def lm_studio(rest_api=1):
    old = {"id": "m", "publisher": "p", "arch": "gemma3", "compatibility_type": "mlx"}
    old |= {"quantization": "4bit", "max_context_length": 32_768}
    new = {"key": "m", "publisher": "p", "architecture": "gemma3", "format": "mlx"}
    new |= {"quantization": {"name": "4bit"}, "max_context_length": 32_768, "size_bytes": 9000}
    instance = {"id": "m", "config": {"context_length": 8192}}
    answer = {"runtime": {"name": "mlx-llm", "version": "1.3.0"}}
    script = {
        "routes": {"/v1/models": {"data": [{"id": "m"}]}, "/api/v0/models": {"data": [old]}},
        "posts": {"/api/v0/chat/completions": answer},
        "otherwise": {"error": "Unexpected endpoint or method. Returning 200 anyway"},
    }
    if rest_api == 0:
        answer["model_info"] = {"context_length": 8192}
    else:
        script["routes"]["/api/v1/models"] = {"models": [new | {"loaded_instances": []}]}
        script["loaded"] = {"/api/v1/models": {"models": [new | {"loaded_instances": [instance]}]}}
    return script


def vllm():
    card = {"id": "m", "owned_by": "vllm", "root": "/srv/weights/m-awq", "max_model_len": 16_384}
    return {
        "routes": {
            "/v1/models": {"data": [card]},
            "/version": {"version": "0.11.0"},
            "/tokenizer_info": {"chat_template": "{{ messages }}", "bos_token": "<s>"},
        },
        "replies": stamped("vllm-0.11.0-a3b21f94"),
        "template": "{prompt}",
    }


def mlx_lm():
    return {"replies": stamped("0.32.2-0.32.5-macOS-15.1-arm64-arm-64bit-applegpu_g14d")}
