import zipfile

from whybench.progress import Progress
from whybench.system.installs.python import python_environment


def test_an_environment_whose_python_has_vanished_is_installed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    wheel = tmp_path / "engine-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr(
            "engine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: engine\nVersion: 1\n"
        )
        files.writestr("engine-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("engine-1.dist-info/RECORD", "")
    first = python_environment("engine", [str(wheel)], Progress())
    python = first.program("python")
    python.unlink()
    python.symlink_to(tmp_path / "removed" / "python3")

    assert python_environment("engine", [str(wheel)], Progress()) == first
    assert python.exists()
