import pytest

from whybench.progress import Progress
from whybench.scoring.grader import check_test
from whybench.suites.load import load_suite


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Saves text or bytes under a name, and loads that as a suite."""
    folder = tmp_path_factory.mktemp("suites")

    def load(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_suite(folder / name, check=check_test, **options)

    return load


@pytest.fixture
def load_among(tmp_path):
    """Saves several files, and loads the first."""

    def load_among(files, **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return load_suite(tmp_path / next(iter(files)), check=check_test, **options)

    return load_among


class Listener(Progress):
    def __init__(self):
        self.heard = []

    def note(self, message):
        self.heard.append(message)

    warn = note


@pytest.fixture
def listener():
    return Listener()
