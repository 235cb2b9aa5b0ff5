import json
import struct
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.exchange.helpers import Heard, imported, scores, write
from whybench.errors import BadInput
from whybench.exchange.importers import inspect_format
from whybench.exchange.importers.detect import read_files
from whybench.progress import Progress

EVAL = {"created": "2026-01-02T03:04:05+00:00", "task": "t", "model": "ollama/m"}


def sample(id, value, epoch=1, **more):
    content = [{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": f"try {epoch}"}]
    output = {"choices": [{"message": {"content": content}, "stop_reason": "stop"}]}
    row = {"id": id, "epoch": epoch, "input": f"Q{id}", "target": "x", "output": output}
    return row | {"scores": {"s": {"value": value}}} | more


def log(samples, eval=None, **more):
    return {
        "version": 2,
        "status": "success",
        "eval": EVAL | (eval or {}),
        "samples": samples,
    } | more


def packed(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def test_epochs_are_passes_and_each_reducer_gives_its_own_score(tmp_path):
    samples = [sample(1, "I"), sample(1, "C", 2), sample(2, "P"), sample(2, "N", 2)]
    best = [{"sample_id": 1, "value": 1}, {"sample_id": 2, "value": 0.5}]
    content = log(
        samples,
        {"config": {"epochs_reducer": ["mean", "max"]}},
        reductions=[{"scorer": "s", "reducer": "max", "samples": best}],
    )
    saved = imported(tmp_path, write(tmp_path / "log.json", content))
    assert scores(saved) == {"s": 37.5, "s/max": 75}
    assert [(p.arm, p.repeat) for p in saved.record.passes] == [("s", 1), ("s", 2), ("s/max", 1)]
    assert [(t.reply, t.reasoning) for t in saved.trials()[4:]] == [
        ("try 2", "hm"),
        ("try 1", "hm"),
    ]


def test_a_score_with_several_keys_gives_an_arm_for_each_that_is_a_grade(tmp_path):
    path, heard = tmp_path / "log.json", Heard()
    write(path, log([sample(1, {"right": True, "polite": 0.25, "words": 120})]))
    assert scores(imported(tmp_path, path, progress=heard)) == {"s/right": 100, "s/polite": 25}
    assert "Left out s/words" in heard.text


def test_a_killed_run_imports_and_its_failures_are_not_wrong_answers(tmp_path):
    start = {"version": 2, "eval": EVAL | {"dataset": {"sample_ids": [1, 2, 3]}}}
    members = {
        "_journal/start.json": start,
        "samples/1_epoch_1.json": sample(1, "C"),
        "samples/../../2_epoch_1.json": sample(2, None, scores={}, error={"message": "refused"}),
    }
    saved = imported(tmp_path / "results", packed(tmp_path / "log.eval", members))
    assert scores(saved) == {"default": 100}
    assert [trial.outcome for trial in saved.trials()] == ["scored", "error", "error"]


def test_a_log_without_samples_keeps_its_score(tmp_path):
    stated = {"scores": [{"name": "s", "scorer": "s", "metrics": {"accuracy": {"value": 0.7}}}]}
    path = write(tmp_path / "log.json", log(None, results=stated))
    assert scores(imported(tmp_path, path)) == {"default": 70}


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_BYTES", "a member is over"), ("MAX_UNPACKED_BYTES", "unpacks to")]
)
def test_an_archive_beyond_a_limit_is_refused(tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(inspect_format, limit, 1000)
    with pytest.raises(BadInput, match=words):
        read_files([packed(tmp_path / "a.eval", {"header.json": " " * 2000})], Progress())


def test_a_member_that_understates_its_size_is_not_unpacked_past_it(tmp_path):
    content = bytearray(packed(tmp_path / "a.eval", {"header.json": " " * 10**6}).read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 10)
    (tmp_path / "a.eval").write_bytes(content)
    with pytest.raises(BadInput, match="damaged"):
        read_files([tmp_path / "a.eval"], Progress())


def test_deep_nesting_is_refused_in_both_forms(tmp_path):
    deep = '{"eval": ' + "[" * 100_000
    for path in (
        packed(tmp_path / "a.eval", {"header.json": deep}),
        write(tmp_path / "a.json", deep),
    ):
        with pytest.raises(BadInput, match=r"recursion|nested"):
            read_files([path], Progress())


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.999), st.integers(0, 255))
def test_a_changed_byte_is_refused_or_changes_no_grade(tmp_path, where, byte):
    members = {"header.json": log([]), "samples/1_epoch_1.json": sample(1, "C")}
    path = packed(tmp_path / "a.eval", members)
    content = bytearray(path.read_bytes())
    content[int(where * len(content))] = byte
    path.write_bytes(content)
    with suppress(BadInput):
        assert [trial.score for trial in read_files([path], Progress())[0].trials] == [1]
