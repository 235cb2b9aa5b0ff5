"""Streams as real servers have sent them. The cases in streams.jsonl are model-labelled."""

import json
from pathlib import Path

import pytest

from tests.scripted import server as scripted
from tests.scripted.lab import read_lines

CASES = {case["name"]: case for case in read_lines(Path(__file__).with_name("streams.jsonl"))}
ADD = [{"name": "add", "arguments": {"n": 1}}]
RIGHT = {
    "content-parts-lost": {"score": 1, "reply": "12", "reasoning": "Maybe 9."},
    "content-parts-mixed": {"score": 1, "reply": "12", "reasoning": "Maybe 9."},
    "gemma4-markers-stripped-cut-off": {"outcome": "stalled", "score": 0, "reply": ""},
    "harmony-markers-stripped-cut-off": {"outcome": "stalled", "score": 0, "reply": ""},
    "call-closing-frame-repeats-id-and-name": {"score": 1, "calls": ADD},
    "same-call-id-at-two-indexes": {"score": 1, "calls": ADD},
    "channel-marker-in-tool-name": {"score": 1, "calls": ADD},
}


@pytest.fixture(autouse=True)
def raw_frames(monkeypatch):
    """Let a script give a reply's frames as they are."""
    act = scripted.Handler.act

    def act_or_send(self, action, body):
        if "frames" not in action:
            return act(self, action, body)
        self.begin(200, "text/event-stream")
        return [self.send_frame(frame) for frame in action["frames"]]

    monkeypatch.setattr(scripted.Handler, "act", act_or_send)


def frames(deltas, finish_reason):
    last = {"choices": [{"delta": {}, "finish_reason": finish_reason}]}
    return {"frames": [*({"choices": [{"delta": delta}]} for delta in deltas), last]}


def run(lab, server, tests, *flags):
    lab.write("odd.jsonl", "\n".join(map(json.dumps, tests)))
    flags = ["--order", "fixed", "--no-report", "--no-verify", *flags]
    return lab.json("round", "--url", server.url, "--suite", "odd.jsonl", *flags)


def test_each_stream_is_read_as_its_model_meant_it(lab, serve):
    server = serve(replies={n: frames(c["deltas"], c["finish_reason"]) for n, c in CASES.items()})
    tests = [
        {"id": name, "input": name}
        | {k: case[k] for k in ("scorer", "target", "tools") if k in case}
        for name, case in CASES.items()
    ]
    trials = {trial["test"]: trial for trial in lab.lines(run(lab, server, tests))}
    assert {name: {key: trials[name][key] for key in RIGHT[name]} for name in CASES} == RIGHT


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("Failed to parse input at pos 9: <tool_call>{", "It is 12.<tool_call>{"),
        (
            "The model produced output that does not match the expected peg-native format",
            "It is 12.",
        ),
        ("error parsing tool call: raw='{', err=unexpected end of JSON input", "It is 12."),
    ],
)
def test_a_reply_that_the_server_cannot_parse_is_the_models_failure(lab, serve, error, kept):
    failing = [{"choices": [{"delta": {"content": "It is 12."}}]}, {"error": {"message": error}}]
    server = serve(replies={"Q": {"frames": failing}})
    summary = run(lab, server, [{"id": "q", "input": "Q", "target": "12", "scorer": "number"}])
    (trial,) = lab.lines(summary)
    assert (trial["outcome"], trial["score"], trial["reply"]) == ("unparsed", 0, kept)
    assert [asked["prompt"] for asked in server.asked].count("Q") == 1

    rescored = lab.json("rescore", summary["round"], "--set", "protocol.extraction=strict")
    assert [trial["outcome"] for trial in lab.lines(rescored)] == ["unparsed"]


@pytest.mark.parametrize(
    ("props", "score", "why"),
    [({"chat_template": "<tool_call>"}, 1, ""), (None, 0, "the text holds a call")],
)
def test_a_call_left_in_the_text_is_read_if_the_template_is_known(lab, serve, props, score, why):
    left = f"<tool_call>{json.dumps(ADD[0])}</tool_call>"
    server = serve(replies={"Q": {"content": [left]}}, props=props)
    case = CASES["same-call-id-at-two-indexes"]
    test = {"id": "q", "input": "Q"} | {key: case[key] for key in ("scorer", "target", "tools")}
    (trial,) = lab.lines(run(lab, server, [test]))
    assert trial["score"] == score
    assert why in trial["why"]


@pytest.mark.parametrize(
    ("start", "said"),
    [("thought\nMaybe.", "drops the tags"), ("<|muse|>Maybe.", "began a reply with <|muse|>")],
)
def test_reasoning_that_cannot_be_split_off_is_warned_of(lab, serve, start, said):
    server = serve(replies={"prime": {"content": [start, " No."]}})
    flags = ["--suite", "four.jsonl", "--order", "fixed", "--no-report", "--no-verify"]
    assert said in " ".join(lab.run("round", "--url", server.url, *flags).stderr.split())


def own_template(closing):
    return (
        "{% for m in messages %}<|{{ m.role }}|>{% if m.reasoning %}<|muse|>{{ m.reasoning }}"
        + closing
        + "{% endif %}{{ m.content }}<|over|>{% endfor %}<|assistant|>"
    )


def test_a_servers_template_is_rendered_here_if_it_will_not_do_so(lab, serve):
    replies = {
        "whole": {"content": ["<|muse|>The answer is 9.<|mused|>", "12"]},
        "opened": {"content": ["The answer is 9.<|mused|>", "12"]},
        "cut": {"content": ["<|muse|>The answer is 12."], "finish": "length"},
    }
    server = serve(replies=replies, props={"chat_template": own_template("<|mused|>")})
    tests = [{"id": name, "input": name, "target": "12", "scorer": "number"} for name in replies]
    trials = lab.lines(run(lab, server, tests))
    assert [trial["reply"] for trial in trials] == ["12", "12", ""]
    assert trials[-1]["outcome"] == "stalled"


def test_a_template_that_never_closes_its_reasoning_is_refused(lab, serve):
    server = serve(props={"chat_template": own_template(" ")})
    flags = ["round", "--url", server.url, "--suite", "four.jsonl", "--order", "fixed"]
    assert "does not mark where reasoning ends" in lab.run(*flags, expect=3).stderr
    lab.run(*flags, "--no-report", "--no-verify", "--set", "thinking=false")
