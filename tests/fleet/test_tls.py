import re
import subprocess
from pathlib import Path

import pytest

from whybench.fleet.address import VARIABLES

DOC = Path(__file__).parents[2] / "docs/guides/fleet.md"


def certificates(folder):
    """By the commands in the docs."""
    folder.mkdir()
    commands = re.search(r"```sh\n(openssl.*?)```", DOC.read_text(), re.DOTALL)[1]
    subprocess.run(["sh", "-ec", commands], cwd=folder, check=True, capture_output=True)
    return [str(folder / name) for name in ("ca.pem", "host.pem", "host.key")]


@pytest.mark.real
@pytest.mark.engineless
def test_a_fleet_with_tls_serves_only_those_that_its_ca_has_signed(lab, cluster, monkeypatch):
    ca, cert, key = certificates(lab.folder / "ours")
    cluster.start_scheduler("--tls-ca", ca, "--tls-cert", cert, "--tls-key", key)
    flags = ["--fleet", cluster.address, "--order", "fixed", "--no-verify", *lab.launch()]
    assert "needs a CA" in lab.round(*flags, expect=2)["error"]

    for variable, path in zip(VARIABLES, (ca, cert, key), strict=True):
        monkeypatch.setenv(variable, path)
    cluster.start_workers("one")
    assert lab.round(*flags)["arms"][0]["outcomes"] == {"scored": 4}

    for variable, path in zip(VARIABLES[1:], certificates(lab.folder / "other")[1:], strict=True):
        monkeypatch.setenv(variable, path)
    asked = len(lab.asked())
    assert "No scheduler answers" in lab.round(*flags, expect=1)["error"]
    assert len(lab.asked()) == asked
