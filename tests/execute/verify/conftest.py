import contextlib

import pytest

from tests.scripted.knobs import KnobServer
from whybench.progress import Progress


class Listener(Progress):
    def __init__(self):
        self.heard = []
        self.note = self.warn = self.heard.append


@pytest.fixture
def listener():
    return Listener()


@pytest.fixture
def toy():
    with contextlib.ExitStack() as stack:
        yield lambda kind=KnobServer, **script: stack.enter_context(kind(script))
