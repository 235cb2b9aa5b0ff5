"""A real Ollama on a free loopback port, with its models in a folder of the test's."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.scripted.server import Handler, ScriptedServer
from whybench.engines import Load
from whybench.engines.launching import launch
from whybench.progress import Progress
from whybench.system.installs.conda import conda_environment


@dataclass
class Ollama:
    http: httpx.Client
    command: list[str]  # which serves on the port that replaces {port}
    environment: dict[str, str]

    @property
    def url(self):
        return str(self.http.base_url)

    def create(self, name, gguf, *lines):
        modelfile = Path(self.environment["HOME"], "Modelfile")
        modelfile.write_text("\n".join([f"FROM {gguf}", *lines]))
        environment = self.environment | {"OLLAMA_HOST": self.url}
        arguments = [self.command[-2], "create", name, "--file", modelfile]
        subprocess.run(arguments, env=environment, check=True, capture_output=True)

    def chat(self, model, prompt, **options):
        request = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        answer = self.http.post("/api/chat", json=request | {"stream": False, "options": options})
        return answer.raise_for_status().json()["message"]["content"]

    def loaded(self):
        return [model["name"] for model in self.http.get("/api/ps").json()["models"]]

    def unload_all(self):
        while names := self.loaded():
            self.http.post("/api/chat", json={"model": names[0], "keep_alive": 0})


@contextmanager
def running_ollama(folder):
    program = conda_environment("ollama", ["ollama ==0.24.0 cpu*"], Progress()).program("ollama")
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
    variables = [f"{name}={value}" for name, value in own.items()]
    command = ["env", *variables, "OLLAMA_HOST=127.0.0.1:{port}", str(program), "serve"]

    def on(port):
        return [word.replace("{port}", str(port)) for word in command]

    with launch(on, Load(None), folder / "log") as launched:
        yield Ollama(launched.http, command, os.environ | own)


class _Forwarding(Handler):
    def do_GET(self):
        if not self.path.startswith("/v1/"):
            return self.send_json(404, {})
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        answer = self.server.script["to"].request(self.command, self.path, content=body)
        self.begin(answer.status_code, answer.headers["Content-Type"])
        return self.wfile.write(answer.content)

    def do_POST(self):
        return self.do_GET()


class OpenAiOnly(ScriptedServer):
    """A proxy that lets through nothing but the OpenAI routes."""

    def __init__(self, ollama):
        super().__init__({"to": ollama.http})
        self.RequestHandlerClass = _Forwarding
