"""An OpenAI-compatible server that follows a script and notes every request.

Run as a program, it takes a script's path and then llama-server's flags, so that it can stand in
for a launched server or for a user's own build.

A script is a dict. `replies` maps a part of a prompt to what happens:
  {"content": [...], "reasoning": [...], "finish": "length", "usage": {...}}   a streamed reply
  {"status": 500, "message": "...", "retry_after": "3"}                        a refusal
  {"json": {...}}                                                              a whole answer
  {"die": True}  {"hang": True}  {"endless": True}  {"after": True}  {"pause": seconds}
Other keys: models, props, template (renders prompts), refuse (fields), key, print, exit, notes,
completes (plain text too).
"""

import contextlib
import itertools
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    retry_after = None

    def log_message(self, *_):
        pass

    def do_GET(self):
        script = self.server.script
        if "key" in script and self.headers["Authorization"] != f"Bearer {script['key']}":
            return self.send_json(401, {"error": "no key"})
        routes = {
            "/health": {},
            "/v1/models": {"data": [{"id": name} for name in script.get("models", ["scripted"])]},
            "/props": script.get("props"),
            **script.get("routes", {}),
        }
        found = routes.get(self.path)
        return self.send_json(404 if found is None else 200, found)

    def do_POST(self):
        script = self.server.script
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/apply-template" and (prompt := self.server.render(body)) is not None:
            return self.send_json(200, {"prompt": prompt})
        if self.path == "/tokenize" and "template" in script:
            words = [2 + len(word) for word in body["content"].split()]
            return self.send_json(200, {"tokens": script.get("first_tokens", []) + words})
        if self.path == "/v1/completions" and script.get("completes"):
            body["messages"] = [{"role": "text", "content": body["prompt"]}]
        elif self.path != "/v1/chat/completions":
            return self.send_json(404, {})
        for field in script.get("refuse", []):
            if field in body:
                return self.send_json(400, {"error": {"message": f"Unknown field: {field}"}})
        with contextlib.suppress(ConnectionError):
            return self.act(self.server.respond(body), body)

    def act(self, action, body):
        if action.get("die"):
            os._exit(9)
        if "json" in action:
            return self.send_json(200, action["json"])
        if "status" in action:
            self.retry_after = action.get("retry_after")
            return self.send_json(action["status"], {"error": {"message": action["message"]}})
        self.begin(200, "text/event-stream")
        content = itertools.repeat("again ") if action.get("endless") else action.get("content", [])
        tokens = 0
        for field, pieces in (("reasoning", action.get("reasoning", [])), ("content", content)):
            for piece in pieces:
                if "pause" in action:
                    time.sleep(action["pause"])
                self.send_frame({"choices": [{"delta": {field: piece}}]})
                tokens += 1
        if action.get("hang"):
            time.sleep(60)
        finish = {"choices": [{"delta": {}, "finish_reason": action.get("finish", "stop")}]}
        self.send_frame(finish | action.get("extra", {}))
        words = sum(len(message["content"].split()) for message in body["messages"])
        usage = {"prompt_tokens": words + 5, "completion_tokens": tokens} | action.get("usage", {})
        self.send_frame({"choices": [], "usage": usage})
        if ending := action.get("stays_open_after"):
            self.wfile.write(ending.encode())
            self.rfile.read()  # until the client hangs up
        return None

    def send_frame(self, frame):
        self.wfile.write(f"data: {json.dumps(frame)}\n\n".encode())

    def send_json(self, status, content):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(content).encode())

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if self.retry_after:
            self.send_header("Retry-After", self.retry_after)
        self.end_headers()


class ScriptedServer(ThreadingTCPServer):
    request_queue_size = 64
    daemon_threads = True

    def __init__(self, script, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.script = script
        self.asked = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def render(self, body):
        template = self.script.get("template")
        return template and template.format(prompt=body["messages"][-1]["content"])

    def respond(self, body):
        prompt = body["messages"][-1]["content"]
        previous = self.asked[-1]["prompt"] if self.asked else ""
        self.asked.append({"pid": os.getpid(), "prompt": prompt, "body": body, "argv": sys.argv})
        if notes := self.script.get("notes"):
            with Path(notes).open("a") as file:
                print(json.dumps(self.asked[-1]), file=file)
        replies = self.script.get("replies", {})
        action = next((replies[part] for part in replies if part in prompt), {"content": ["ok"]})
        return {"content": [f"after {previous}"]} if action.get("after") else action


def main(script_path, *flags):
    script = json.loads(Path(script_path).read_text())
    if "--version" in flags or "--help" in flags or os.devnull in flags:
        return print("version: 1 (abc1234)")
    print(script.get("print", ""), flush=True)
    if "exit" in script:
        sys.exit(script["exit"])
    if "--ctx-size" in flags:
        context = int(flags[flags.index("--ctx-size") + 1]) // script.get("slots", 1)
        script["props"] = {"default_generation_settings": {"n_ctx": context}}
    return ScriptedServer(script, int(flags[flags.index("--port") + 1])).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
