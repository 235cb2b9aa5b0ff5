"""Names that hold control characters, private prompts in errors, and output that nobody reads."""

import json
import os

FORGED = "x\nScore 100.0 FORGED\x1b[2J"
QUICK = ["--order", "fixed", "--no-verify"]


def test_a_line_break_or_an_escape_in_a_name_stays_text(lab, serve):
    tests = [
        {"id": FORGED, "input": "Q-a", "target": "ok", "dimension": FORGED},
        {"id": f"y{FORGED}", "input": "Q-b", "target": "ok"},
    ]
    lab.write("odd.json", json.dumps({"name": FORGED, "tests": tests}))
    server = serve(models=[FORGED])
    flags = ["round", "--suite", "odd.json", "--url", server.url, "--name", FORGED, *QUICK]
    done = [lab.run(*flags, "--no-report")]
    server.script["replies"] = {"Q-a": {"content": ["no"]}, "Q-b": {"status": 400, "message": "no"}}
    done += [lab.run(*flags, expect=3), lab.run("explain"), lab.run("list")]
    done += [lab.run("suite", "check", "odd.json"), lab.run("leaderboard")]

    printed = "".join(each.stdout + each.stderr for each in done)
    assert all("x\\nScore 100.0 FORGED\\x1b[2J" in each.stdout for each in done[:5])
    assert not [line for line in printed.splitlines() if line.strip().startswith("Score 100.0 F")]
    pages = [path.read_text() for path in lab.folder.rglob("*.html")]
    assert len(pages) > 2
    assert not any("\x1b" in text or "\\u001b" in text for text in [printed, *pages])


def test_a_private_prompt_that_a_server_quotes_in_an_error_is_not_shown(lab, serve):
    tests = [{"input": "Q-a hush", "target": "ok"}, {"input": "Q-b", "target": "ok"}]
    lab.write("own.json", json.dumps({"private": True, "tests": tests}))
    url = serve(replies={"Q-a": {"status": 400, "message": "Cannot read 'Q-a hush'"}}).url
    done = lab.run("round", "--suite", "own.json", "--url", url, *QUICK, "--no-report", expect=3)
    assert "hush" not in done.stdout + done.stderr + lab.run("show", "--json").stdout
    assert "only in trials.jsonl" in done.stdout


def test_output_that_is_closed_or_has_no_reader_is_no_failure(lab, serve):
    reader, writer = os.pipe()
    os.close(reader)
    flags = ["--suite", "four.jsonl", "--url", serve().url, *QUICK, "--no-report"]
    assert lab.start("round", *flags, stdout=writer, stderr=writer).wait() == 0
    closed = {"stdout": None, "stderr": None, "preexec_fn": lambda: os.closerange(0, 3)}
    assert lab.start("list", "--json", **closed).wait() == 0
    os.close(writer)
