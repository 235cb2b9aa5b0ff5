import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.builders import FIXTURE
from whybench.store import redact
from whybench.store.redact import anonymous, scrub, scrub_all, scrubber_for, shared_arm_names

AROUND = st.text("aé1 /\\.:~@<-\n", max_size=20)


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/Users/someone/My Models/m.gguf is cut off", "…/m.gguf is cut off"),
        ("someone owns /home/someone.", "[user] owns …/[user]."),
        (r"in C:\Users\someone\m.gguf", "in …/m.gguf"),
        ("model=/nfs/team/m.gguf,~/a/b.txt", "model=…/m.gguf,…/b.txt"),
        ("at http://me:pw@attic:80/v1.", "at [url]."),
        ("attic.local, 192.168.1.20 and me@attic:x", "[host], [host] and [user]@[host]:x"),
        ('--api-key abc123 {"password": "hunter22"}', '--api-key [key] {"password": "[key]"}'),
        (f"Bearer abc12345 hf_{'x' * 30}", "Bearer [key] [key]"),
    ],
)
def test_what_names_a_person_or_a_machine_is_left_out(text, shared):
    assert scrub(text) == shared


@pytest.mark.parametrize(
    "text",
    [
        "Qwen/Qwen3-8B:Q4_K_M at 40 tokens/s, and/or 1/2/3",
        "</div></p> a /b c",
        "llama.cpp@b9222 mlx@0.31.2 max_tokens=512 eos_token=<|im_end|>",
        "POST /v1/chat/completions",
        "https://huggingface.co/a/b",
        "x = threading.local()",
    ],
)
def test_ordinary_text_stays(text):
    assert scrub(text) == text


def test_this_machines_names_and_key_go_wherever_they_stand(monkeypatch):
    monkeypatch.setattr(redact, "_own_names", lambda: {"attic": "[host]", "root": "[user]"})
    monkeypatch.setenv("WHYBENCH_API_KEY", "opensesame")
    assert scrub("attic has the root of opensesame") == "[host] has the root of [key]"
    assert scrub_all({"a": [{"token": "x", "n": 1}]}) == {"a": [{"token": "[key]", "n": 1}]}


def test_arms_that_differ_only_in_their_server_stay_apart():
    arms = [
        arm.but(requested=arm.requested.but(name=f"launch=serve {at},top_k=1"))
        for at, arm in enumerate(FIXTURE.record.arms)
    ]
    names = shared_arm_names(FIXTURE.record.but(arms=arms))
    assert list(names.values()) == ["launch=…,top_k=1 #1", "launch=…,top_k=1 #2"]


@given(AROUND, st.sampled_from(" \n='\"(,"), AROUND)
def test_a_home_folder_goes_whatever_surrounds_it(before, mark, after):
    assert "someone" not in scrub(f"{before}{mark}/home/someone/{after}")


def round_with(*specs):
    arm = FIXTURE.record.arms[0]
    arms = tuple(arm.but(requested=arm.requested.but(**spec)) for spec in specs)
    return FIXTURE.record.but(arms=arms)


def test_a_launch_command_that_begins_with_another_is_hidden_whole():
    record = round_with({"launch": "serve {port}"}, {"launch": "serve {port} --lab attic"})
    text = "serve 8080 --lab attic ended"
    assert anonymous(text, record) == scrubber_for(record)(text) == "[command] ended"


def test_a_servers_name_is_hidden_in_messages_and_kept_as_a_word_in_replies():
    record = round_with({"url": "http://attic:8080/v1"})
    assert anonymous("attic is down", record) == "[host] is down"
    reply = "http://attic:8080/v1 and attic:8080 are in the attic"
    assert scrubber_for(record)(reply) == "[url] and [host]:8080 are in the attic"
