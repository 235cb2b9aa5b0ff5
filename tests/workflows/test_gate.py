import pytest

from tests.scripted.changing import Bench, prompt_of
from tests.scripted.simulated import numbered_tests
from whybench.analysis.explain.results import GateRule
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.workflows.explain import gate_rounds


def test_only_a_gate_that_does_not_pass_sends_an_alert_and_it_holds_no_text(tmp_path, monkeypatch):
    alerts = []
    monkeypatch.setattr("whybench.exchange.alerts.notify", lambda _, *said: alerts.append(said[:2]))
    bench = Bench(tmp_path, lambda body, changed, _: f"not {prompt_of(body)}" if changed else "ok")
    for changed in ((), (), {"quant"}):
        bench.round(numbered_tests(2), changed)

    gate_rounds("latest~2", "latest~1", GateRule(2), {"results": tmp_path}, Progress())
    gate_rounds("latest~1", "latest", GateRule(2), {"results": tmp_path}, Progress())

    ((title, body),) = alerts
    assert title == "whybench gate: fail"
    assert "(A): B scores 100.0 points lower" in body
    assert "Q1" not in body

    with pytest.raises(BadInput):
        gate_rounds("latest", "gone", GateRule(2), {"results": tmp_path}, Progress())
    assert alerts[1][0] == "whybench: a gate failed"
