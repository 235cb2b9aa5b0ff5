"""Someone else's server: one that is running, or one that the user's command starts."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import httpx
from pydantic import JsonValue

from whybench.engines.client.api_key import VARIABLE, ApiKey
from whybench.engines.client.connection import CONNECT_S, Client
from whybench.engines.client.field_names import ALL_KNOWN
from whybench.engines.client.reply import Reply
from whybench.engines.client.server import Server
from whybench.engines.client.timeouts import Timeouts, loading_limit_s
from whybench.engines.launching import launch
from whybench.engines.llama_cpp.effective import read_sampler
from whybench.engines.ollama import OllamaServer
from whybench.engines.protocol import Load
from whybench.engines.recognition import LLAMA_SERVER, UNKNOWN, Enquiry, recognise
from whybench.engines.server_process import find_process
from whybench.errors import BadInput, Untrusted
from whybench.records.round import OLLAMA, ArmSpec, Build
from whybench.records.settings import LAUNCH_SETTINGS, Settings

PORT = "{port}"
OLLAMA_LOAD_OPTIONS = ("threads", "gpu_layers")
FIXED_AT_START = "it is fixed when the server starts, so set it there"
LEAVE_IT_ALONE = "Keep the server and its model as they are while a round runs, and run again."


@dataclass
class Attached:
    url: str | None
    command: str | None
    build: Build = field(default_factory=lambda: Build(engine=UNKNOWN, origin="server"))
    _model: str | None = None  # this and `build` are settled by the first reply
    _may_be_native: bool = True
    _pid: int | None = None  # of the server at the URL, when it was last reached

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        # `context` says what the server is meant to hold, and is checked against what it reports.
        # Whether the server is an Ollama, which takes two more, shows only once it is reached.
        ours = ("context", "concurrency", *OLLAMA_LOAD_OPTIONS)
        fixed = (name for name in LAUNCH_SETTINGS if name not in ours)
        return dict.fromkeys(fixed, FIXED_AT_START)

    @classmethod
    def of(cls, spec: ArmSpec) -> "Attached":
        if ApiKey.read().occurs_in(spec.launch or spec.url or ""):
            raise BadInput(
                "The server's command or URL holds the API key, and is stored with the round.",
                f"Leave it out. A command in single quotes can name it as ${VARIABLE}.",
            )
        if spec.launch and PORT not in spec.launch:
            raise BadInput(
                f"The --launch command has no {PORT}.",
                f"Write {PORT} where the server takes its port, as in 'serve --port {PORT}'.",
            )
        return cls(spec.url and _root_of(spec.url), spec.launch)

    def complete(self, load: Load, settings: Settings) -> Settings:
        return settings

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        return None

    def keep_api_of(self, recorded: Build) -> None:
        """Go on as a saved arm began: earlier versions reached Ollama through its /v1."""
        self._may_be_native = not recorded.is_ollama_through_v1

    @contextmanager
    def start(self, load: Load, settings: Settings, log: Path) -> Iterator[Server]:
        key = ApiKey.read()
        with self._reach(key, load, log) as (http, child), ExitStack() as leaving:
            server = Server(http, self._model_at(http, load.model), ALL_KNOWN)
            build = _describe(server, None)
            if build.engine == OLLAMA and self._may_be_native:
                server = OllamaServer.open(http, server.model, settings)
                if child is None:
                    leaving.callback(server.close)
            else:
                _refuse_load_options(settings)
            server.mask, server.reason_to_halt = key.masked, load.reason_to_halt
            if child is None:
                server.pid = self._pid = find_process(http.base_url, build, self._pid)
                load.on_process(server.pid)
            else:
                server.pid, server.requests = child, 0
            if is_native := isinstance(server, OllamaServer):
                server.timeouts = Timeouts(gap_s=loading_limit_s(None))  # this loads the model
            if may_be_llama := build.engine in (LLAMA_SERVER, UNKNOWN):
                server.read_sampler = partial(read_sampler, http)
            hello = server.body("Hello.", Settings())
            server.renders = (is_native or may_be_llama) and server.render(hello) is not None
            server.refresh = partial(self._identify, server, load)
            yield server

    @contextmanager
    def _reach(self, key: ApiKey, load: Load, log: Path) -> Iterator[tuple[Client, int | None]]:
        """Yield a client, and the server's process if we started it."""
        if self.url:
            with Client(self.url, key.value) as http:
                yield http, None
            return

        def command(port: int) -> list[str]:
            return ["/bin/sh", "-c", str(self.command).replace(PORT, str(port))]

        with launch(command, load, log, api_key=key) as launched:
            yield launched.http, launched.child.pid

    def _model_at(self, http: Client, wanted: str | None) -> str:
        served = _served_models(http)
        if self._model is None:
            return _choose_model(http, served, wanted)
        if served and self._model not in served:
            raise Untrusted(
                f"The server had the model {self._model}, and now has {', '.join(served[:20])}.",
                LEAVE_IT_ALONE,
            )
        return self._model

    def _identify(self, server: Server, load: Load, reply: Reply) -> None:
        found = _describe(server, reply)
        if isinstance(server, OllamaServer):
            server.inspect(load.on_process)
        if self._model is None:
            self._model, self.build = server.model, found
            return
        with suppress(BadInput):  # a server that is gone has not changed
            self._model_at(server.http, None)
        if changes := _changes(self.build, found):
            raise Untrusted(
                f"The server has changed since the round began: {changes}.", LEAVE_IT_ALONE
            )


def _describe(server: Server, reply: Reply | None) -> Build:
    account = recognise(Enquiry(server.http, server.model, reply))
    server.effective, server.warnings = account.effective, list(account.warnings)
    server.template, server.bos_token = account.template, account.bos_token
    if isinstance(server, OllamaServer):
        return account.build.but(reported=account.build.reported | {"api": "native"})
    return account.build


def _refuse_load_options(settings: Settings) -> None:
    for name in OLLAMA_LOAD_OPTIONS:
        if (value := getattr(settings, name)) is not None:
            raise BadInput(
                f"A server of your own cannot take {name}={value}: {FIXED_AT_START}.",
                "Change or remove that setting.",
            )


def _changes(first: Build, found: Build) -> str:
    """List what changed. A fact told only once is no change: a cut reply may lack some."""
    was, now = _collect_reported(first), _collect_reported(found)
    names = ["engine"] if first.engine != found.engine else [name for name in was if name in now]
    return "; ".join(
        f"its {name} was {was[name]}, and is now {now[name]}"
        for name in names
        if was[name] != now[name]
    )


def _collect_reported(build: Build) -> dict[str, JsonValue]:
    own = build.model_dump(include={"engine", "version", "commit"}, exclude_none=True)
    return own | build.reported


def _root_of(url: str) -> str:
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.userinfo or address.query:
        raise BadInput(
            "The URL holds a password or a query, and URLs are stored with the round.",
            f"Leave it out, and put any key in the environment variable {VARIABLE}.",
        )
    if address.scheme not in ("http", "https") or not address.host or (address.port or 0) >= 2**16:
        raise BadInput(f"'{url}' is not a server's URL.", "Write it like http://localhost:8080.")
    return str(address).rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")


def _choose_model(http: Client, served: list[str], wanted: str | None) -> str:
    if wanted is None and len(served) == 1:
        return served[0]
    if wanted is not None:
        if wanted in served or not served:
            return wanted
        alike = [name for name in served if _bare(name) == _bare(wanted)]
        if len(alike) == 1:
            return alike[0]
    cause = f"has no model '{wanted}'" if wanted else f"has {len(served)} models"
    raise BadInput(
        f"The server at {http.base_url} {cause}.",
        f"Give MODEL as the server names it{': ' if served else ''}{', '.join(served[:20])}.",
    )


def _bare(name: str) -> str:
    return PurePosixPath(name).name.lower().removesuffix(".gguf").removesuffix(":latest")


def _served_models(http: Client) -> list[str]:
    try:
        response = http.get("/v1/models", timeout=CONNECT_S)
        if response.status_code in (401, 403):
            raise BadInput(
                f"The server at {http.base_url} refused the request with status "
                f"{response.status_code}.",
                f"Put its key in the environment variable {VARIABLE}.",
            )
        return [str(model["id"]) for model in response.raise_for_status().json()["data"] or []]
    except httpx.TransportError as error:
        raise BadInput(
            f"Nothing answers at {http.base_url}: {error}.", "Start the server, or correct the URL."
        ) from None
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        raise BadInput(
            f"The server at {http.base_url} lists no models at /v1/models.",
            "Give the URL of an OpenAI-compatible server, once it has loaded its model.",
        ) from None
