import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.models.samples import Watcher
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.system.installs.download import download

CONTENT = b"weights" * 20_000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        status = {"/file": 200, "/cut": 200, "/moved": 302, "/busy": 503}.get(self.path, 404)
        body = CONTENT if status == 200 else b""
        self.send_response(status)
        self.send_header("Location", "/file")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with HTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_follows_redirects_reports_progress_and_returns_the_hash(url, tmp_path):
    watcher = Watcher()
    assert download(f"{url}/moved", tmp_path / "new" / "file", watcher, SHA256) == SHA256
    assert (tmp_path / "new" / "file").read_bytes() == CONTENT
    assert watcher.steps == [("Downloading file", len(CONTENT), len(CONTENT))]


@pytest.mark.parametrize(
    ("path", "kind", "message"),
    [
        ("/file", Untrusted, SHA256),
        ("/absent", BadInput, "no file at"),
        ("/busy", WhybenchError, "503"),
        ("/cut", WhybenchError, "Could not download"),
    ],
)
def test_a_failed_download_leaves_nothing(url, tmp_path, path, kind, message):
    with pytest.raises(WhybenchError, match=message) as failure:
        download(url + path, tmp_path / "file", Watcher(), "0" * 64)
    assert failure.type is kind
    assert list(tmp_path.iterdir()) == []
