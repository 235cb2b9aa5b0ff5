"""Starts the model that knows many families' markup on a real engine, under a given template."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests import real, tiny
from whybench.engines import Load
from whybench.errors import BadInput
from whybench.execute import readability
from whybench.execute.readability import check_calls, check_reasoning
from whybench.records.settings import Settings, TextFile

NO_CHAT = "refused: cannot render"
CELLS = {
    readability.UNCLOSED: "refused: not closed",
    readability.TOOLS_FAIL: "prompted: fails on tools",
    readability.TOOLS_HIDDEN: "prompted: hides tools",
    readability.CALLS_UNKNOWN: "prompted: shows no call",
    readability.CALLS_UNREAD: "prompted: not read back",
}


@contextmanager
def started(engine_name, template):
    engine = real.engine(*engine_name.split("@"))
    load = Load(str(real.model(engine.format, source=tiny.polyglot()).path))
    given = TextFile(name=template.name, text=template.read_text())
    threads = None if engine.format == "mlx" else 1  # two spin if anything else wants a core
    settings = engine.complete(load, Settings(context=4096, threads=threads, chat_template=given))
    with (
        tempfile.TemporaryDirectory() as folder,
        engine.start(load, settings, Path(folder, "engine.log")) as server,
    ):
        yield server


def check_template(engine_name, template):
    """Return the table's cells for the reasoning and for the calls."""
    try:
        with started(engine_name, template) as server:
            return check_server(server)
    except BadInput as error:
        if "cannot parse the given chat template" not in error.cause:
            raise
        return [NO_CHAT] * 2


def check_server(server):
    if server.render(server.body("Hello.", Settings())) is None:
        return [NO_CHAT] * 2
    reasoning = check_reasoning(server)
    calls = check_calls(server, reasoning, pinned=True)
    shown = reasoning.parser if server.markup.turn.reasoning else "none"
    return [CELLS.get(reasoning.problem, shown), CELLS.get(calls.problem, calls.parser)]
