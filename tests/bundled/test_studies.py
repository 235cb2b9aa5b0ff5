"""The presets for speed and for a quant ladder, and their suites."""

from more_itertools import chunked

from whybench.plan.config import make_plan
from whybench.progress import Progress
from whybench.workflows.request import read_suites, request_from_flags


def planned(config, **flags):
    request = request_from_flags({"config": config, **flags}, Progress())
    return request.config, {suite.name: suite for suite in read_suites(request, Progress())}


def test_rungs_on_the_command_line_replace_those_of_the_preset():
    config, _ = planned("quant-ladder", vary=["quant=bf16,4bit"], engine="mlx")
    assert [(arm.name, arm.engine) for arm in config.arms] == [
        ("quant=bf16", "mlx"),
        ("quant=4bit", "mlx"),
    ]


def test_each_drift_passage_goes_on_from_its_opening_and_enters_no_score():
    _, suites = planned("quant-ladder")
    assert suites["drift"].tests
    for test in suites["drift"].tests:
        assert test.measure == "likelihood"
        assert test.input[-1].isspace()


def test_the_speed_preset_gives_whole_blocks_and_the_same_prompts_in_any_context():
    config, suites = planned("speed", vary=["threads=1,2"])
    turns = [each.arm for each in make_plan(config, list(suites.values())).passes]
    blocks = list(chunked(turns, 4, strict=True))
    assert len(blocks) > 1
    assert all(block == block[::-1] and block[0] != block[1] for block in blocks)
    assert all(test.haystack.tokens for test in suites["speed"].tests)
