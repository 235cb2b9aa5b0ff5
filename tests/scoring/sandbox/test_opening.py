import os
import re
import sys
from unittest.mock import Mock

import pytest

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.scoring import sandbox_opening as opening
from whybench.scoring import sandbox_walls as walls
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.sandbox_opening import check_sandbox, open_sandbox
from whybench.workflows.doctor import sandbox_concerns


def test_a_sandbox_that_does_not_hold_is_refused(monkeypatch):
    monkeypatch.setattr(opening, "_candidates", lambda _: [Sandbox("leaky", lambda _: [])])
    with pytest.raises(BadInput, match=r"(?s)could read a file outside.*--no-sandbox"):
        open_sandbox(Progress(), unconfined=False)


@pytest.fixture
def stock_ubuntu(tmp_path, monkeypatch):
    """Its bubblewrap fails as it does there for anyone but root."""
    (bwrap := tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    bwrap.chmod(0o755)
    (setting := tmp_path / "restricted").write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(opening, "SYSTEM_BWRAP", bwrap)
    monkeypatch.setattr(opening, "USERNS_RESTRICTED", setting)
    monkeypatch.setattr(opening, "UBUNTUS_PROFILE", tmp_path / "profile")
    monkeypatch.setattr(opening, "conda_environment", lambda *_: Mock(program=lambda _: bwrap))
    return tmp_path


@pytest.mark.skipif(sys.platform != "linux", reason="stages Ubuntu")
def test_stock_ubuntu_gets_the_commands_that_allow_the_sandbox(stock_ubuntu):
    with pytest.raises(BadInput, match="uid map: Permission denied") as refusal:
        open_sandbox(Progress(), unconfined=False)
    assert refusal.value.remedy.splitlines()[1:4] == [
        "  sudo apt install bubblewrap",
        "  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }'"
        " | sudo tee /etc/apparmor.d/bwrap",
        "  sudo apparmor_parser -r /etc/apparmor.d/bwrap",
    ]
    (stock_ubuntu / "profile").touch()  # a second profile for one program would conflict with it
    assert "tee" not in check_sandbox()[1]


@pytest.mark.skipif(sys.platform != "linux", reason="stages Ubuntu")
def test_the_doctor_tells_of_apparmor_before_any_round(stock_ubuntu):
    assert "uid map: Permission denied" in check_sandbox()[0]
    (stock_ubuntu / "bwrap").unlink()
    (concern,) = sandbox_concerns()
    assert (concern.kind, "sudo apparmor_parser" in concern.remedy) == ("sandbox", True)
    (stock_ubuntu / "restricted").write_text("0\n")
    assert sandbox_concerns() == []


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
