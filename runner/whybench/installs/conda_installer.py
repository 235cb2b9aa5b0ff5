"""Solves and installs a conda environment: CHANNEL CACHE LISTING PREFIX SPEC...

With an empty PREFIX it only solves. It is run as a script, so that the solver's memory and threads
are gone before any trial.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import rattler

SOLVING_LIMIT_S = 300  # a network that drops packets would otherwise keep us for ever


async def resolve(channel: str, cache: Path, prefix: str, specs: list[str]) -> dict[str, object]:
    solving = rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    records = await asyncio.wait_for(solving, SOLVING_LIMIT_S)
    unpacked = cache / "packages"
    new = [
        record
        for record in records
        if not (unpacked / f"{record.name.normalized}-{record.version}-{record.build}").exists()
    ]
    if prefix:
        await rattler.install(records, prefix, cache_dir=unpacked, show_progress=False)
    packages = [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "sha256": record.sha256.hex() if record.sha256 else None,
        }
        for record in records
    ]
    return {"packages": packages, "download_bytes": sum(record.size or 0 for record in new)}


def main(channel: str, cache: str, listing: str, prefix: str, *specs: str) -> int:
    try:
        solution = asyncio.run(resolve(channel, Path(cache), prefix, list(specs)))
    except Exception as error:  # rattler's errors share no base class
        print(str(error) or "The channel did not answer.", file=sys.stderr, flush=True)
        return 1
    Path(listing).write_text(json.dumps(solution))
    return 0


if __name__ == "__main__":
    # rattler's threads can crash an interpreter that shuts down in the ordinary way.
    os._exit(main(*sys.argv[1:]))
