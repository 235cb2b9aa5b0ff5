"""`whybench fleet`."""

from pathlib import Path
from typing import Annotated

from typer import Typer

from whybench.cli import options
from whybench.cli.options import argument, option
from whybench.cli.output import emit
from whybench.errors import require

app = Typer(help="Start a fleet's scheduler, or a worker.", rich_markup_mode=None)

Ca = Annotated[
    Path | None, option("--tls-ca", "FILE", "The CA's certificate. Default: $WHYBENCH_TLS_CA.")
]
Cert = Annotated[
    Path | None,
    option("--tls-cert", "FILE", "This host's certificate. Default: $WHYBENCH_TLS_CERT."),
]
Key = Annotated[
    Path | None, option("--tls-key", "FILE", "This host's private key. Default: $WHYBENCH_TLS_KEY.")
]


@app.command("scheduler")
def scheduler_command(
    listen: Annotated[
        str,
        option(
            "--listen",
            "ADDRESS",
            "Where to listen. Any address but localhost needs TLS. Default: 127.0.0.1:8786.",
        ),
    ] = "127.0.0.1",
    tls_ca: Ca = None,
    tls_cert: Cert = None,
    tls_key: Key = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Run the scheduler that a fleet's workers and rounds connect to, until interrupted.

    Example: whybench fleet scheduler --listen 127.0.0.1:8786
    """
    from whybench.fleet.address import read_endpoint, read_tls

    endpoint = read_endpoint(listen, read_tls(tls_ca, tls_cert, tls_key))
    require("distributed", "fleet", "A fleet")
    from whybench.fleet.daemons import run_scheduler

    def announce(address: object) -> None:
        text = f"Listening. On each host, run: whybench fleet worker {address}"
        emit({"scheduler": str(address)} if json else text)

    run_scheduler(endpoint, announce)


@app.command("worker")
def worker_command(
    address: Annotated[str, argument("ADDRESS", "The scheduler's HOST[:PORT].")],
    listen: Annotated[
        str | None,
        option(
            "--listen",
            "ADDRESS",
            "Where this worker listens for the scheduler. Default: any free port.",
        ),
    ] = None,
    tls_ca: Ca = None,
    tls_cert: Cert = None,
    tls_key: Key = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Run a fleet's trials on this host, until interrupted.

    Example: whybench fleet worker 127.0.0.1:8786
    """
    from whybench.fleet.address import read_endpoint, read_tls

    scheduler = read_endpoint(address, read_tls(tls_ca, tls_cert, tls_key))
    own = read_endpoint(listen, scheduler.tls, default_port=0) if listen else None
    require("distributed", "fleet", "A fleet")
    from whybench.fleet.daemons import run_worker
    from whybench.fleet.identity import describe_member

    name = describe_member().fleet_id

    def announce() -> None:
        text = f"Joined as {name}. To use it: whybench round --fleet {scheduler}"
        emit({"scheduler": str(scheduler), "host": name} if json else text)

    run_worker(scheduler, own, announce)
