"""A scripted server whose toy model gives token probabilities.

Further keys of its script:
  drift     how far its logits lie from the usual ones, as with other weights
  rounding  how far they move when the prompt is cached
  penalty   what it takes from a token that was said before, whatever the request says
  spelling  what it writes for a token's leading space
  then      changes to the script, once the test Q-d has been asked
  answer    what it does when asked for probabilities, in place of giving them
"""

import json
import math
import random

from tests.scripted.server import Handler, ScriptedServer

WORDS = [f" {a}{b}" for a in "bdfg" for b in "ae"]


class Completing(Handler):
    def do_POST(self):
        if self.path != "/v1/completions":
            return super().do_POST()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        return self.send_json(200, self.server.weighed(body["prompt"], body))


class WeighingServer(ScriptedServer):
    def __init__(self, script):
        super().__init__(script)
        self.RequestHandlerClass = Completing

    @property
    def probes(self):
        return [note["body"] for note in self.asked if note["body"].get("top_logprobs")]

    def respond(self, body):
        action = super().respond(body)
        if body["messages"][-1]["content"] == "Q-d":
            self.script |= self.script.get("then", {})
        if not body.get("logprobs"):
            return action
        prompt = self.render(body) or " ".join(m["content"] for m in body["messages"])
        return self.script.get("answer") or {"json": self.weighed(prompt, body)}

    def weighed(self, prompt, body):
        choice = {"logprobs": {"content": list(self.steps(prompt, body))}}
        return {"choices": [choice], "usage": {"prompt_tokens": len(prompt.split())}}

    def steps(self, prompt, body):
        script, said = self.script, []
        sizes = {
            "weights": 2,
            "drift": script.get("drift", 0),
            "rounding": script.get("rounding", 0) * bool(body.get("cache_prompt")),
        }
        for _ in range(body["max_tokens"]):
            draws = {name: random.Random(f"{name}{prompt}{said}") for name in sizes}
            logits = {w: sum(draws[n].gauss(0, size) for n, size in sizes.items()) for w in WORDS}
            total = math.log(sum(map(math.exp, logits.values())))
            entries = {
                word: {"token": word.replace(" ", script.get("spelling", " "))}
                | {"logprob": logits[word] - total}
                for word in sorted(logits, key=logits.get, reverse=True)
            }
            penalty = script.get("penalty", 0) + body.get("presence_penalty", 0)
            said.append(max(WORDS, key=lambda word: logits[word] - penalty * (word in said)))
            yield entries[said[-1]] | {"top_logprobs": [*entries.values()][: body["top_logprobs"]]}
