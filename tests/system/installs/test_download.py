import hashlib
import io
import os
import stat
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.models.samples import Watcher
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.system.installs.download import download, unpack

CONTENT = b"weights" * 20_000
SHA256 = hashlib.sha256(CONTENT).hexdigest()
LINK = stat.S_IFLNK | 0o777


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


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, mode, content in members:
            entry = tarfile.TarInfo(name)
            entry.mode = stat.S_IMODE(mode)
            if mode == LINK:
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            else:
                entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content.encode()))
    return path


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


def test_unpacking_keeps_exec_bits_and_inner_links(tmp_path):
    members = [("bin/lib.so", LINK, "../lib/1"), ("lib/1", 0o644, "lib"), ("bin/run", 0o755, "x")]
    unpack(write_tar(tmp_path / "archive", members), tmp_path / "out")
    assert (tmp_path / "out/bin/lib.so").is_symlink()
    assert (tmp_path / "out/bin/lib.so").read_text() == "lib"
    assert os.access(tmp_path / "out/bin/run", os.X_OK)
    assert not os.access(tmp_path / "out/lib/1", os.X_OK)


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", 0o644, "x")],
        [("{tmp}/escaped", 0o644, "x")],
        [("up", LINK, "..")],
        [("up", LINK, ".."), ("up/escaped", LINK, "archive")],
        [("up", LINK, "here/.."), ("here", LINK, ".")],
    ],
)
def test_nothing_leads_out_of_the_folder(tmp_path, members):
    members = [(name.format(tmp=tmp_path), *rest) for name, *rest in members]
    with pytest.raises(Untrusted, match="leads outside"):
        unpack(write_tar(tmp_path / "archive", members), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["archive", "out"]


def test_a_cut_off_archive_is_a_clear_error(tmp_path):
    archive = write_tar(tmp_path / "archive", [("file", 0o644, str(list(range(5000))))])
    archive.write_bytes(archive.read_bytes()[:2000])
    with pytest.raises(WhybenchError, match="not a whole"):
        unpack(archive, tmp_path / "out")
