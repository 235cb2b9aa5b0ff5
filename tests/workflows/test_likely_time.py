import json
import re

import pytest


def test_a_long_plan_gives_its_time_and_a_cheaper_design_that_runs(lab):
    rows = (json.dumps({"input": f"Q{n}", "target": "ok"}) for n in range(600))
    lab.write("many.jsonl", "\n".join(rows))
    flags = ["round", *lab.launch(), "--suite", "many.jsonl", "--no-verify", "--no-report"]
    told = " ".join(lab.run(*flags, "--dry-run").stderr.split())
    assert re.search(r"2,400 trials. That may take \d+ h \d+ min, at a guess", told)
    assert "Cheaper: --order fixed --sample 200 runs 200 trials" in told
    cheaper = lab.run(*flags, "--dry-run", "--order", "fixed", "--sample", 200)
    assert "200 trials" in cheaper.stdout
    assert "may take" not in cheaper.stderr

    timed = lab.json(*flags, "--order", "fixed", "--limit", 2)
    assert f"at the speeds of {timed['id']}" in " ".join(
        lab.run(*flags, "--dry-run").stderr.split()
    )


@pytest.mark.parametrize("study", ["speed", "order-study"])
def test_a_study_is_not_offered_a_design_too_small_for_it(lab, study):
    flags = ["--config", study, "--vary", "top_k=1,2,3,4,5,6", "--dry-run"]
    told = " ".join(lab.run("round", *lab.launch(), *flags).stderr.split())
    assert "That may take" in told
    assert "Cheaper" not in told
