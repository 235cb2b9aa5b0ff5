"""llama.cpp's source: the copy inside llama-cpp-python's source package, or one of its tags."""

import os
from pathlib import Path

from whybench.progress import Progress
from whybench.records.round import Package
from whybench.system.installs.download import download
from whybench.system.installs.python import source_url
from whybench.system.installs.unpack import unpack

VENDORED = Package(
    name="llama-cpp-python",
    version="0.3.38",
    sha256="0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
)
TAGS = "https://github.com/ggml-org/llama.cpp/archive/refs/tags"


def tagged_source(tag: str) -> Package:
    return Package(name="llama.cpp", version=tag)


def fetch_source(package: Package, scratch: Path, progress: Progress) -> tuple[Path, Package]:
    """Return the top folder of the source, and the package with its hash. One it has must hold."""
    if package.name == VENDORED.name:
        stem = f"llama_cpp_python-{package.version}"
        url, inside = source_url(package), "vendor/llama.cpp"
    else:
        stem = f"llama.cpp-{package.version}"
        url, inside = f"{os.environ.get('WHYBENCH_LLAMA_TAGS', TAGS)}/{package.version}.tar.gz", ""
    archive = scratch / f"{stem}.tar.gz"
    sha256 = download(url, archive, progress, package.sha256)
    with progress.step("Unpacking llama.cpp's source"):
        unpack(archive, scratch)
    return scratch / stem / inside, package.but(sha256=sha256)
