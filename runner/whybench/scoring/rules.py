"""Identifies the rules that replies are graded by, which may change while the version does not."""

from functools import cache
from hashlib import sha256
from pathlib import Path


@cache
def rules_sha256() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
