"""Nothing here opens a socket."""

import pytest

from whybench.errors import BadInput
from whybench.fleet.address import Tls, read_endpoint, read_tls

TLS = Tls("ca.pem", "host.pem", "host.key")
BEYOND_LOOPBACK = ["0.0.0.0", "[::]:1", "192.0.2.1:8786", "box.example", "127.0.0.1.example", "0"]


@pytest.mark.parametrize(
    ("text", "tls", "meant"),
    [
        ("localhost", None, "tcp://127.0.0.1:8786"),
        ("tcp://127.0.0.2:9000", TLS, "tcp://127.0.0.2:9000"),
        ("[::1]:9000", None, "tcp://[::1]:9000"),
        ("127.0.0.1:0", TLS, "tls://127.0.0.1:0"),
        ("Box.example", TLS, "tls://box.example:8786"),
    ],
)
def test_an_address_gets_its_port_and_scheme(text, tls, meant):
    assert str(read_endpoint(text, tls)) == meant


@pytest.mark.parametrize("address", BEYOND_LOOPBACK)
def test_only_loopback_goes_without_tls(address):
    for text, tls in ((address, None), (f"tls://{address}", None), (f"tcp://{address}", TLS)):
        with pytest.raises(BadInput, match="needs mutual TLS"):
            read_endpoint(text, tls)


@pytest.mark.parametrize("text", ["", ":8786", "ws://127.0.0.1", "127.0.0.1:70000", "a b", "::1"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(BadInput, match="not a fleet's address"):
        read_endpoint(text, TLS)


def test_tls_in_part_or_from_unusable_files_is_refused(tmp_path, monkeypatch):
    assert read_tls() is None
    monkeypatch.setenv("WHYBENCH_TLS_CA", str(tmp_path / "ca.pem"))
    with pytest.raises(BadInput, match="has no WHYBENCH_TLS_KEY"):
        read_tls(cert=tmp_path / "host.pem")
    with pytest.raises(BadInput, match="cannot be used"):
        read_tls(cert=tmp_path / "host.pem", key=tmp_path / "host.key")
