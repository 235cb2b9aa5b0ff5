"""Real engines and real servers. The effort sweep has the template that reads the effort."""

import shlex

import pytest

from tests import real, tiny
from tests.tiny.rounds import on_both_engines
from whybench.errors import BadInput
from whybench.execute.verify import cache
from whybench.progress import Progress
from whybench.workflows.request import request_from_flags
from whybench.workflows.verify import verify

pytestmark = pytest.mark.real

DEAF_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)
EFFORT = "reasoning_effort=low,high"


@pytest.fixture
def run(lab, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda _: lab.folder)  # or nothing would be probed

    def run(*knobs, **flags):
        arms = verify(request_from_flags(flags, Progress()), knobs, Progress())
        found = (knob for arm in arms for knob in arm.knobs if "value" in knob.evidence)
        return [knob for knob in found if not knob.is_of_a_default]

    return run


def launch(*command):
    return shlex.join(map(str, command)) + " --port {port}"


@on_both_engines
def test_effort_is_ignored_under_a_template_that_does_not_read_it(lab, run, engine):
    template = f"chat_template={lab.write('deaf.jinja', DEAF_TEMPLATE)}"
    settings = [template, "context=512"]  # a context that is given saves a start
    found = run("reasoning_effort=high", model=str(tiny.reasoner()), engine=engine, set=settings)
    assert [(knob.subject, knob.verdict) for knob in found] == [
        ("reasoning_effort", "ignored"),
        ("chat_template", "applied"),
        ("context", "applied"),
    ]


def test_a_rejected_level_is_refused_with_the_templates_words_and_its_levels(run):
    with pytest.raises(BadInput, match=r"No such level\.\nIt takes low, medium and high\."):
        run("reasoning_effort=xhigh", model=str(tiny.reasoner()), engine="llama.cpp")


def test_speculation_is_seen_in_the_drafted_tokens(run):
    (found,) = run("speculative=ngram", engine="llama.cpp")  # this needs a model that can copy
    assert found.verdict == "applied"
    assert found.evidence["drafted_tokens"] > 0


def test_llama_server_reads_the_effort_as_a_template_argument_and_repeat_penalty(run):
    server = real.engine("llama.cpp", "9222").executable
    flags = ["-m", real.model("gguf", source=tiny.reasoner()).path, "-c", 512, "-t", 1]
    low, _, penalty = run(EFFORT, "repeat_penalty=1.1", launch=launch(server, *flags))
    assert low.evidence["fields"] == ["chat_template_kwargs.reasoning_effort"]
    assert "reasoning_effort" in low.evidence["dropped"]
    assert low.evidence["default"] == "medium"
    assert penalty.evidence["dropped"] == ["repetition_penalty"]


def test_mlx_lm_server_reads_the_effort_as_a_template_argument(run):
    model = tiny.reasoner()
    command = [real.engine("mlx").tools / "python", "-m", "mlx_lm", "server", "--model", model]
    (low,) = run("reasoning_effort=low", model=str(model), launch=launch(*command))
    assert low.evidence["fields"] == ["chat_template_kwargs.reasoning_effort"]
    assert "reasoning_effort" in low.evidence["dropped"]
