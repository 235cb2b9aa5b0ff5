"""Against a real S3 server, on loopback."""

import json
import os
import socket
from contextlib import ExitStack

import psutil
import pytest

from tests.exchange.helpers import contents, copy_of_fixture
from tests.scripted.lab import eventually
from whybench.progress import Progress
from whybench.store.seal import seal
from whybench.system.installs.conda import conda_environment
from whybench.system.process import Child

pytestmark = [pytest.mark.real, pytest.mark.engineless]
SERVICES = ("master", "volume", "filer", "s3")
URL = "s3://lab/rounds"


def free_ports(number):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [each.getsockname()[1] for each in sockets]


def listening(child):
    assert child.exit_status() is None
    return {c.laddr for c in psutil.Process(child.pid).net_connections() if c.status == "LISTEN"}


def start_seaweed(folder, monkeypatch):
    weed = conda_environment("seaweedfs", ["seaweedfs"], Progress()).prefix / "bin/weed"
    flags = [f"-{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    folder.mkdir()
    monkeypatch.chdir(folder)  # a socket's path must be short
    keys = {"accessKey": "dummy", "secretKey": "dummy"}
    identity = {"name": "lab", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    options = """-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -s3 -s3.config=s3.json
        -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock -volume.max=32
        -master.volumeSizeLimitMB=64 -volume.preStopSeconds=0 -volume.minFreeSpace=100MiB"""
    command = [
        weed,
        "server",
        *options.split(),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    return Child(command, folder / "weed.log"), ports["-s3.port"]


def test_s3_gives_back_identical_bytes_and_costs_nothing_when_down(lab, tmp_path, monkeypatch):
    saved = copy_of_fixture(lab.folder / "results")
    (saved.folder / "logs").mkdir(exist_ok=True)
    (saved.folder / "logs/large.log").write_bytes(os.urandom(9_000_000))  # more than one block
    seal(saved.folder)
    before = contents(saved.folder)
    server, port = start_seaweed(tmp_path / "weed", monkeypatch)
    with server:
        eventually(lambda: ("127.0.0.1", port) in listening(server))
        assert {address.ip for address in listening(server)} == {"127.0.0.1"}
        steps = [["latest", URL], ["all", URL], ["latest", URL, "--restore", "--results", "back"]]
        outcomes = [lab.json("archive", *step)["rounds"][0]["outcome"] for step in steps]
    assert outcomes == ["archived", "verified", "restored"]
    assert contents(lab.folder / "back" / saved.record.id) == before
    assert "No round was harmed" in lab.json("archive", "all", URL, expect=1)["error"]
    assert contents(saved.folder) == before
