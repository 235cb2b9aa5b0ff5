import io
import os
import stat
import tarfile

import pytest

from whybench.errors import Untrusted, WhybenchError
from whybench.system.installs.unpack import unpack

LINK = stat.S_IFLNK | 0o777


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as tar:
        for name, mode, content in members:
            entry = tarfile.TarInfo(name)
            entry.mode = stat.S_IMODE(mode)
            if mode == LINK:
                entry.type, entry.linkname = tarfile.SYMTYPE, content
            else:
                entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content.encode()))
    return path


def test_unpacking_keeps_exec_bits_and_inner_links(tmp_path):
    members = [("bin/lib.so", LINK, "../lib/1"), ("lib/1", 0o644, "lib"), ("bin/run", 0o755, "x")]
    unpack(write_tar(tmp_path / "archive", members), tmp_path / "out")
    assert (tmp_path / "out/bin/lib.so").is_symlink()
    assert (tmp_path / "out/bin/lib.so").read_text() == "lib"
    assert os.access(tmp_path / "out/bin/run", os.X_OK)
    assert not os.access(tmp_path / "out/lib/1", os.X_OK)


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", 0o644, "x")],
        [("{tmp}/escaped", 0o644, "x")],
        [("up", LINK, "..")],
        [("up", LINK, ".."), ("up/escaped", LINK, "archive")],
        [("up", LINK, "here/.."), ("here", LINK, ".")],
    ],
)
def test_nothing_leads_out_of_the_folder(tmp_path, members):
    members = [(name.format(tmp=tmp_path), *rest) for name, *rest in members]
    with pytest.raises(Untrusted, match="leads outside"):
        unpack(write_tar(tmp_path / "archive", members), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["archive", "out"]


def test_a_cut_off_archive_is_a_clear_error(tmp_path):
    archive = write_tar(tmp_path / "archive", [("file", 0o644, str(list(range(5000))))])
    archive.write_bytes(archive.read_bytes()[:2000])
    with pytest.raises(WhybenchError, match="not a whole"):
        unpack(archive, tmp_path / "out")
