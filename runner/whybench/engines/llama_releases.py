"""Installs one of the archives that llama.cpp publishes with each release."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from whybench.errors import BadInput
from whybench.installs.download import download, unpack
from whybench.installs.environments import Environment, ensure_environment
from whybench.progress import Progress
from whybench.records import Host, Package

RELEASES = "https://github.com/ggml-org/llama.cpp/releases/download"
LISTINGS = "https://api.github.com/repos/ggml-org/llama.cpp/releases/tags"
TARGETS = {
    "osx-arm64": "macos-arm64",
    "osx-64": "macos-x64",
    "linux-64": "ubuntu-x64",
    "linux-aarch64": "ubuntu-arm64",
}


def release_environment(
    tag: str, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> Environment:
    plain = f"llama-{tag}-bin-{TARGETS[host.platform]}.tar.gz"
    mirror = os.environ.get("WHYBENCH_LLAMA_RELEASES")

    def install(prefix: Path) -> Sequence[Package]:
        archives = {package.name: package.sha256 for package in pinned}
        if not archives and host.accelerator == "cuda":
            listing = f"{mirror}/{tag}/" if mirror else f"{LISTINGS}/{tag}"
            name = _cuda_archive(tag, host, listing)
            archives = dict.fromkeys([name, f"cudart-{name}"])
        return [
            fetch(name, sha256, prefix / "bin")
            for name, sha256 in (archives or {plain: None}).items()
        ]

    def fetch(name: str, sha256: str | None, folder: Path) -> Package:
        with tempfile.TemporaryDirectory() as scratch:
            archive, unpacked = Path(scratch, name), Path(scratch, "unpacked")
            sha256 = download(f"{mirror or RELEASES}/{tag}/{name}", archive, progress, sha256)
            unpack(archive, unpacked)
            folder.mkdir(parents=True, exist_ok=True)
            for path in unpacked.glob("*/*"):  # each archive holds one folder
                shutil.move(path, folder / path.name)
        return Package(name=name, version=tag, sha256=sha256)

    name = f"llama.cpp-{tag}-{host.accelerator}"
    return ensure_environment(name, [plain], pinned, install, progress)


def _cuda_archive(tag: str, host: Host, listing_url: str) -> str:
    """Find the archive for the oldest CUDA, which runs on the most drivers. The names change."""
    with tempfile.TemporaryDirectory() as folder:
        download(listing_url, listing := Path(folder, "listing"), Progress())
        text = listing.read_text(errors="replace")
    machine = TARGETS[host.platform].partition("-")[2]
    names = re.finditer(rf"llama-{tag}-bin-ubuntu-cuda-(\d+)\.(\d+)-{machine}\.tar\.gz", text)
    if oldest := min(names, key=lambda name: (int(name[1]), int(name[2])), default=None):
        return oldest[0]
    raise BadInput(
        f"llama.cpp's release {tag} has no archive for CUDA on Linux ({machine}).",
        f"To compile that release for this GPU, use --engine llama.cpp@source:{tag}. "
        "`whybench engine list` names conda-forge's newest build, which is ready-made.",
    )
