import re

import pytest

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.scoring import sandbox as opening
from whybench.scoring import sandbox as walls
from whybench.scoring.sandbox import Sandbox, open_sandbox


def test_a_sandbox_that_does_not_hold_is_refused(monkeypatch):
    monkeypatch.setattr(opening, "_candidates", lambda _: [Sandbox("leaky", lambda _: [])])
    with pytest.raises(BadInput, match=r"(?s)could read a file outside.*--no-sandbox"):
        open_sandbox(Progress(), unconfined=False)


def test_a_sandbox_that_does_not_start_gives_no_zero(graded, tmp_path):
    broken = Sandbox("broken", lambda _: [str(tmp_path / "absent")])
    grade = graded("code", "", "x = 1", options={"tests": "assert x"}, sandbox=broken)
    assert (grade.outcome, grade.score) == ("ungraded", None)
    assert "did not start" in grade.why


def test_the_macos_profile_denies_all_but_what_python_needs(tmp_path):
    """As text only: it has never run."""
    folder = tmp_path / '") (allow default) ("'
    *words, profile = walls.seatbelt("sandbox-exec", folder)
    parameters = dict(word.split("=", 1) for word in words[2:-1:2])
    assert profile.startswith("(version 1)\n(deny default)\n")
    assert profile.count("(") == profile.count(")")
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == set(parameters)
    assert not re.search("network|process-fork|mach-lookup|allow default", profile)
    [writable] = [line for line in profile.splitlines() if "file-write" in line]
    assert writable.endswith('(subpath (param "SCRATCH")) (literal "/dev/null"))')
    assert parameters["SCRATCH"] == str(folder.resolve() / "scratch")
