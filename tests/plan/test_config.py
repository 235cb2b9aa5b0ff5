import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.errors import BadInput
from whybench.plan.arms import choices_of, name_arms
from whybench.plan.config import stack
from whybench.plan.options import from_file, from_flags
from whybench.records.settings import Settings


@pytest.fixture
def config(tmp_path):
    def read(text, **flags):
        (tmp_path / "c.yaml").write_text(text)
        return stack([from_file(tmp_path / "c.yaml"), from_flags(flags)])

    return read


def names(config):
    return [arm.name for arm in config.arms]


def test_varying_two_keys_crosses_them(config):
    crossed = config("vary: {quant: [Q8_0, Q4_0]}", vary=["thinking=on,default"])
    assert names(crossed) == [
        "quant=Q8_0,thinking=true",
        "quant=Q8_0,thinking=default",
        "quant=Q4_0,thinking=true",
        "quant=Q4_0,thinking=default",
    ]
    assert [arm.settings.thinking for arm in crossed.arms] == [True, None, True, None]


def test_flags_win_over_the_config(config):
    text = "engine: mlx\nquant: 4bit\nrepeats: 3\nseed: 5\nvary: {top_k: [1, 2]}"
    merged = config(text, url="localhost:1", seed=0, set=["top_k=7"])
    (arm,) = merged.arms
    assert (arm.name, arm.engine, arm.quant, arm.settings.top_k) == ("default", None, None, 7)
    assert (merged.options.repeats, merged.options.seed) == (3, 0)


def test_listed_arms_need_be_no_cross_product(config):
    arms = "- {name: fast, quant: Q4_0}\n- {name: hot, set: {temperature: 1}}"
    fast, hot = config(f"set: {{temperature: 0.2}}\narms:\n{arms}").arms
    assert (fast.name, fast.quant, fast.settings.temperature) == ("fast", "Q4_0", 0.2)
    assert (hot.name, hot.quant, hot.settings.temperature) == ("hot", None, 1)


def test_paths_in_a_config_start_from_its_folder(config, tmp_path):
    for name in ("t.jinja", "s.csv", "m.gguf"):
        (tmp_path / name).write_text("text")
    read = config("model: m.gguf\nsuite: s.csv\nset: {chat_template: t.jinja}")
    assert read.options.suite == (str(tmp_path / "s.csv"),)
    assert read.arms[0].model == str(tmp_path / "m.gguf")
    assert read.arms[0].settings.chat_template.text == "text"


def test_text_stays_text_and_pass_through_values_keep_their_type(config):
    text = "set:\n  system_prompt: no\n  stop: 007\n  extra_body: {a: 1, b: '1', c: False, d: [x]}"
    settings = config(text, set=["extra_body.e=0.5", "engine_args=-ot 'a b'"]).arms[0].settings
    assert (settings.system_prompt, settings.stop) == ("no", ("007",))
    assert settings.extra_body == {"a": 1, "b": "1", "c": False, "d": ["x"], "e": 0.5}
    assert settings.engine_args == ("-ot", "a b")


def test_too_many_arms_are_refused_before_they_are_made():
    values = ",".join(map(str, range(1, 200)))
    flags = {"vary": [f"{key}={values}" for key in ("top_k", "context", "threads", "max_tokens")]}
    with pytest.raises(BadInput, match="the limit is 1,000"):
        stack([from_flags(flags)])


@given(st.lists(st.text(min_size=1), min_size=2, max_size=4, unique=True))
def test_a_json_list_varies_any_texts_and_the_arms_survive_a_saved_round(prompts):
    arms = stack([from_flags({"vary": [f"system_prompt={json.dumps(prompts)}"]})]).arms
    assert [arm.settings.system_prompt for arm in arms] == prompts
    assert name_arms([choices_of(arm) for arm in arms]) == arms


@given(st.sampled_from(sorted(set(Settings.model_fields) - {"chat_template"})), st.text())
def test_any_value_is_refused_or_can_be_saved(key, value):
    try:
        (arm,) = stack([from_flags({"set": [f"{key}={value}"]})]).arms
    except BadInput:
        return
    assert type(arm).model_validate_json(arm.model_dump_json()) == arm


def test_a_name_that_every_arm_would_have_is_dropped(config):
    varied = config("arms: [{name: mlx}]", vary=["quant=Q8_0,8bit"])
    assert names(varied) == ["quant=Q8_0", "quant=8bit"]


def test_a_launch_command_stays_out_of_the_name_of_its_arm(config):
    arms = "arms: [{launch: 'serve {port} --pw a'}, {launch: 'serve {port} --pw b'}]"
    assert names(config(arms)) == ["launch=1", "launch=2"]


@pytest.mark.parametrize(
    "text", ["[--rope-freq-base,1000]", "[--rope-freq-base, '1000']", '["--rope-freq-base", 1000]']
)
def test_engine_args_may_be_written_as_a_list(text):
    settings = stack([from_flags({"set": [f"engine_args={text}"]})]).arms[0].settings
    assert settings.engine_args == ("--rope-freq-base", "1000")


def test_a_list_to_vary_may_have_brackets_and_no_quotes():
    arms = stack([from_flags({"vary": ["quant=[Q4_0,Q8_0]"]})]).arms
    assert [arm.quant for arm in arms] == ["Q4_0", "Q8_0"]


@pytest.mark.parametrize("text", ["engine_args=[--a,1", "engine_args=[--a,'1]", "stop=[END,Q:]"])
def test_a_list_that_cannot_be_read_is_refused_with_an_example(text):
    with pytest.raises(BadInput, match="Write it like"):
        from_flags({"set": [text]})
