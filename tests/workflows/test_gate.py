from tests.scripted.changing import Bench, prompt_of
from tests.scripted.simulated import numbered_tests
from whybench.progress import Progress
from whybench.workflows import compare


def test_only_a_gate_that_does_not_pass_sends_an_alert_and_it_holds_no_text(tmp_path, monkeypatch):
    alerts = []
    monkeypatch.setattr(compare, "notify", lambda _urls, *message: alerts.append(message[:2]))
    bench = Bench(tmp_path, lambda body, changed, _: f"not {prompt_of(body)}" if changed else "ok")
    for changed in ((), (), {"quant"}):
        bench.round(numbered_tests(2), changed)

    compare.gate_rounds("latest~2", "latest~1", tmp_path, 2, (), Progress())
    compare.gate_rounds("latest~1", "latest", tmp_path, 2, (), Progress())

    ((title, body),) = alerts
    assert title == "whybench gate: fail"
    assert "-100.0 points" in body
    assert "Q1" not in body
