"""Import, export and alerts, from the command line."""

import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.exchange.helpers import Heard, contents
from whybench.errors import BadInput
from whybench.exchange import alerts
from whybench.exchange import alerts as workflow

SECRET = "opensesame"


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("WHYBENCH_NOTIFY", raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_finished_round_alerts_with_its_score_though_another_hook_is_down(lab, hook, monkeypatch):
    monkeypatch.setenv("WHYBENCH_NOTIFY", hook.url)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"json://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}"
        flags = ["--suite", "four.jsonl", "--order", "fixed", "--no-verify", "--notify", down]
        done = lab.run("round", *lab.launch(), *flags, "--no-report")
    (alert,) = hook.heard
    assert alert["title"].endswith("is complete")
    assert "100.0; 4 scored" in alert["message"]
    assert "did not reach notify URL 1 (json://…)" in done.stderr
    assert SECRET not in done.stdout + done.stderr + str(contents(lab.folder))
    assert str(lab.folder) not in str(alert)


def test_a_failed_round_alerts_with_its_cause_and_none_of_what_that_quotes(hook):
    def fail():
        raise BadInput("/home/someone/s.yaml, line 3: 'What's the code?' has no target.\nlog", "")

    with pytest.raises(BadInput, match="no target"):
        workflow.with_alerts([hook.url], Heard(), fail)
    assert hook.heard[0]["message"].startswith("…/s.yaml, line 3: '…' has no target.\nThe job")
    assert "apprise" not in sys.modules


def test_a_hook_that_hangs_is_cut_off(monkeypatch):
    monkeypatch.setattr(alerts, "TIME_LIMIT_S", 2)
    heard = Heard()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        alerts.notify(
            [f"json://127.0.0.1:{silent.getsockname()[1]}?rto=600"], "title", "body", heard
        )
    assert "did not reach" in heard.text


def test_an_unusable_url_is_refused_before_anything_starts(lab):
    error = lab.round(*lab.launch(), "--notify", f"nosuch://{SECRET}", expect=2)["error"]
    assert "nosuch://…" in error
    assert (SECRET in error, lab.asked()) == (False, [])


def test_import_prints_what_show_does_and_makes_no_second_copy(lab):
    lab.write("t.csv", "id,score\na,1\nb,0")
    first = lab.json("import", "t.csv", "--name", "monday", "--no-report")
    assert (first["status"], first["sealed"], first["arms"][0]["score"]) == ("complete", True, 50)
    assert lab.json("show", "monday") == first
    assert lab.json("import", "t.csv", "--name", "monday", "--no-report") == first
    assert lab.json("export", "monday")["files"] == [f"{first['id']}.csv"]


def test_one_bad_file_leaves_nothing_imported(lab):
    lab.write("good.csv", "id,score\na,1")
    lab.write("bad.json", "{")
    assert "bad.json" in lab.json("import", "good.csv", "bad.json", expect=2)["error"]
    assert not (lab.folder / "results").exists()
