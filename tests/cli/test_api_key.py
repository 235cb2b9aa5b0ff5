import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scripted.lab import eventually, is_gone
from whybench.system.guardian import masked

KEY = "sk-0123456789abcdef"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("WHYBENCH_API_KEY", KEY)


def run(lab, *flags, expect):
    done = lab.run("round", "--suite", "four.jsonl", "--order", "fixed", *flags, expect=expect)
    return done.stdout + done.stderr


def test_a_key_that_is_logged_or_quoted_in_an_error_or_a_reply_is_stored_nowhere(lab, tmp_path):
    refusal = {"Q-b": {"status": 401, "message": f"The key {KEY} has expired"}}
    quoting = {"reasoning": [KEY], "content": ["It is ", KEY[:5], KEY[5:], " or ", KEY[:-2]]}
    launch = lab.launch(key=KEY, print=f"started with {KEY}", replies=refusal | {"Q-a": quoting})
    printed = run(lab, *launch, expect=3)

    files = [*lab.folder.glob("results/**/*"), *tmp_path.glob("cache/**/*")]
    stored = "".join(path.read_text(errors="replace") for path in files if path.is_file())
    assert KEY[:-2] not in printed + stored
    assert "It is ***" in stored
    assert "started with ***" in stored
    assert "*** has expired" in printed


def test_a_key_is_not_shown_with_the_output_of_a_failed_start(lab):
    printed = run(lab, *lab.launch(print=f"bad key {KEY}", exit=1), expect=1)
    assert "bad key ***" in printed


def test_a_command_that_holds_the_key_is_refused(lab):
    printed = run(lab, "--launch", f"serve --api-key {KEY} --port {{port}}", expect=2)
    assert "$WHYBENCH_API_KEY" in printed
    assert KEY not in printed


def test_a_key_that_no_header_can_hold_is_refused_unseen(lab, serve, monkeypatch):
    monkeypatch.setenv("WHYBENCH_API_KEY", f"{KEY}\nmore")
    printed = run(lab, "--url", serve().url, expect=2)
    assert "on one line" in printed
    assert KEY not in printed


def test_a_key_that_is_logged_during_a_trial_is_in_no_log_after_sigkill(lab):
    command = lab.launch(replies={"Q-a": {"hang": True}})[1]
    chatter = 'while sleep 0.05; do echo "Bearer $WHYBENCH_API_KEY" >&2; done &'
    runner = lab.start("round", "--suite", "four.jsonl", "--launch", f"{chatter} exec {command}")
    (hanging,) = eventually(lambda: [note for note in lab.asked() if note["prompt"] == "Q-a"])
    (log,) = lab.folder.glob("results/*/logs/pass-1.log")
    size = log.stat().st_size
    eventually(lambda: log.stat().st_size > size)
    runner.kill()
    runner.communicate()
    eventually(lambda: is_gone(hanging["pid"]))
    assert (KEY in log.read_text(), "Bearer ***" in log.read_text()) == (False, True)


@given(st.lists(st.sampled_from([KEY, KEY[:4], "s", "line\n"])), st.integers(1, 30))
def test_a_key_is_masked_however_the_output_is_cut(parts, size):
    text = "".join([*parts, "end\n"]).encode()
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    assert b"".join(masked(blocks, KEY.encode())) == text.replace(KEY.encode(), b"*" * len(KEY))
