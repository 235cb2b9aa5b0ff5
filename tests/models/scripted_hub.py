"""As much of the Hugging Face hub as whybench uses, on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = "acme/tiny"
COMMIT = "c0ffee" + "0" * 34


class ScriptedHub(ThreadingHTTPServer):
    """Serves one repository. A file is its bytes, or only a size, or None if that is unknown."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.lists_sizes = True
        self.gated = False
        self.downloaded = []
        self.serves_ranges = True
        self.may_send = threading.Event()  # a download waits while this is clear
        self.may_send.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def size(self, name):
        content = self.files[name]
        return len(content) if isinstance(content, bytes) else content


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        info, files = f"/api/models/{REPO}", f"/{REPO}/resolve/{COMMIT}/"
        if path in (info, f"{info}/revision/{COMMIT}"):
            siblings = [
                {"rfilename": name, "size": hub.size(name) if hub.lists_sizes else None}
                for name in hub.files
            ]
            listing = {"id": REPO, "sha": COMMIT, "gated": hub.gated, "siblings": siblings}
            self.reply(200, json.dumps(listing).encode())
        elif path.startswith(f"{info}/revision/"):
            self.reply(404, **{"X-Error-Code": "RevisionNotFound"})
        elif hub.gated:
            self.reply(401, **{"X-Error-Code": "GatedRepo"})
        elif path.removeprefix(files) in hub.files:
            self.send_file(path.removeprefix(files))
        else:
            self.reply(404, **{"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def send_file(self, name):
        content = self.server.files[name]
        headers = {"X-Repo-Commit": COMMIT, "Content-Length": self.server.size(name)}
        headers["ETag"] = hashlib.sha256(repr((name, content)).encode()).hexdigest()
        if self.command == "HEAD":
            self.reply(200, **headers)
        elif isinstance(content, bytes) and self.headers["Range"] and self.server.serves_ranges:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.reply(206, content[first : last + 1])
        elif isinstance(content, bytes):
            self.server.may_send.wait()
            self.server.downloaded.append(name)
            self.reply(200, content, **headers)
        else:
            self.reply(404, **{"X-Error-Code": "EntryNotFound"})

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
