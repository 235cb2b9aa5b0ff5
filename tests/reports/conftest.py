import pytest

from whybench.progress import Progress
from whybench.reports import vega
from whybench.workflows.report import write_report


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def report(results, monkeypatch):
    """The text of a report. Charts take time, so only the browser's tests draw them."""
    monkeypatch.setattr(vega, "svgs_of", lambda specs: [""] * len(specs))

    def written(*references, markdown=False):
        path = write_report(results, references or ["latest"], None, markdown, Progress())
        return path.read_text(encoding="utf-8")

    return written
