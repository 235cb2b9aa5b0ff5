"""Markup that no family has, to show that it is learnt from the template and not from a list."""

import json

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.chat.markup_checks import write_known_answer, write_known_calls
from whybench.chat.markup_learning import TOOLS, TemplateSampler, learn_markup
from whybench.chat.toolcalls.arguments import literal_at
from whybench.engines.workers.serving import as_templates_want
from whybench.records.suite import ToolCall

CALLS = {
    "objects": "<|do|>{{ c.function | tojson }}<|done|>",
    "named": "<|do|>{{ c.function.name }}<|with|>{{ c.function.arguments | tojson }}<|done|>",
    "python": "<|do|>{{ c.function.name }}({% for k, v in c.function.arguments.items() %}"
    "{{ k }}={{ v | repr }}{{ ', ' if not loop.last }}{% endfor %})<|done|>",
    "tagged": '<do tool="{{ c.function.name }}">{% for k, v in c.function.arguments.items() %}\n'
    '<with key="{{ k }}">{{ v if v is string else v | tojson }}</with>{% endfor %}\n</do>',
}
SCHEMA = {"text": {"type": "string"}, "value": {}}
NOTE = [{"name": "take-note", "parameters": {"type": "object", "properties": SCHEMA}}]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a'\"\\é,:{(\n ", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab ", max_size=2), inner),
    max_leaves=4,
)


def compile_jinja(source):
    environment = jinja2.Environment()
    environment.filters |= {"tojson": json.dumps, "repr": repr}
    return environment.from_string(source)


def learn(opening="<|muse|>", closing="<|mused|>", answer="{}", call="", prefill=""):
    source = (
        "{% for m in messages %}<|turn|>{{ m.role }}\n"
        "{% if m.reasoning_content %}"
        + opening
        + "{{ m.reasoning_content }}"
        + closing
        + "{% endif %}"
        f"{{% if m.role == 'assistant' and m.content %}}{answer.format('{{ m.content }}')}"
        "{% else %}{{ m.content }}{% endif %}"
        f"{{% for c in m.tool_calls %}}{call}{{% endfor %}}<|over|>\n"
        f"{{% endfor %}}<|turn|>assistant\n{prefill}"
    )
    template = compile_jinja(source)
    sampler = TemplateSampler(
        lambda turns, *_: template.render(messages=map(as_templates_want, turns))
    )
    return sampler, learn_markup(sampler, source)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<|muse|>", "<|mused|>"), ("[PONDER]\n", "\n[/PONDER]\n"), ("Notes:\n", "\nVerdict:\n")],
)
@pytest.mark.parametrize("is_prefilled", [False, True])
def test_reasoning_is_split_off_wherever_the_reply_ends(opening, closing, is_prefilled):
    sampler, markup = learn(opening, closing, prefill=opening * is_prefilled)
    opened = markup.turn.opens_reasoning(sampler.prompt())
    assert opened == is_prefilled
    start = opening * (not opened)
    thought = f"{start}The answer is 9. No!"
    assert markup.read(f"{thought}{closing}12", opened=opened)[:2] == ("The answer is 9. No!", "12")
    for cut in range(len(start), len(thought + closing.rstrip())):
        assert markup.read((thought + closing)[:cut], opened=opened).answer == ""


def test_an_answer_loses_its_wrapper_although_one_tag_ends_every_part():
    _, markup = learn("<|inner|>", "<|stop|>", answer="<|outer|>{}<|stop|>")
    assert markup.read("<|inner|>Hm.<|stop|><|outer|>12<|stop|>")[:2] == ("Hm.", "12")
    assert markup.read("<|outer|>12<|stop|>")[:2] == ("", "12")


def test_reasoning_that_nothing_closes_fails_the_check():
    sampler, markup = learn("", " ")
    known = write_known_answer(sampler, markup.turn)
    assert not known.is_split_into(*markup.read(known.text, opened=known.opened)[:2])


def test_tags_are_found_in_a_template_that_leaves_past_reasoning_out():
    source = "{{ content.split('</my:reasoning>')[-1] }} <my:reasoning> <user></user>"
    markup = learn_markup(TemplateSampler(lambda *_: None), source)
    assert markup.read("<my:reasoning>9?</my:reasoning>12")[:2] == ("9?", "12")


@pytest.mark.parametrize("syntax", CALLS)
def test_a_templates_own_calls_pass_the_check(syntax):
    sampler, markup = learn(call=CALLS[syntax])
    known = write_known_calls(sampler, markup, "")
    assert len(known.calls) == 2
    assert known.are_in(markup.read(known.text, TOOLS))


@pytest.mark.parametrize("syntax", CALLS)
@settings(max_examples=40)
@given(st.text("7a'\"\\é \n<", max_size=6), values.filter(lambda value: not isinstance(value, str)))
def test_any_arguments_are_read_back_with_the_prose_around_them(syntax, text, value):
    _, markup = learn(call=CALLS[syntax])
    function = {"name": "take-note", "arguments": {"text": text, "value": value}}
    written = compile_jinja(CALLS[syntax]).render(c={"function": function})
    read = markup.read(f"<|muse|>{written}<|mused|>Noting.{written}{written}", NOTE)
    assert read[:3] == (written, "Noting.", (ToolCall(**function),) * 2)


def test_calls_that_cannot_be_read_fail_the_check():
    prose = "Run {{ c.function.name }} on {{ c.function.arguments.values() | join(' and ') }}."
    sampler, markup = learn(call=prose)
    known = write_known_calls(sampler, markup, "")
    assert not known.are_in(markup.read(known.text, TOOLS))


def test_a_template_that_writes_no_call_may_still_name_its_tag():
    sampler, markup = learn()
    assert write_known_calls(sampler, markup, "") is None
    known = write_known_calls(sampler, markup, "Respond with <|tool_call|>.")
    assert known.text.startswith("<|tool_call|>[")
    assert not known.is_rendered


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{a:<|"|>x, "y"<|"|>,b:[1,true]}', {"a": 'x, "y"', "b": [1, True]}),
        (
            "(a='it\\'s', b=(1, None,), c={'d': False})",
            {"a": "it's", "b": [1, None], "c": {"d": False}},
        ),
        ("()", {}),
    ],
)
def test_gemmas_and_pythons_literals_are_read(text, value):
    assert literal_at(text + " and on", 0) == (value, len(text))


@pytest.mark.parametrize("text", ["", "(a=", "(1, 2)", "{a:1 2}", "{a:b}", ")", "[" * 9999])
def test_what_is_no_literal_is_not_read(text):
    assert literal_at(text, 0) is None


def test_line_breaks_between_a_calls_tags_do_not_matter():
    each = "{% for k, v in c.function.arguments.items() %}<k>{{ k }}</k><v>{{ v }}</v>{% endfor %}"
    _, markup = learn(call="<do>{{ c.function.name }}" + each + "</do>")
    (call,) = markup.read("<do>add\n<k>a</k>\n<v>1</v>\n</do>", NOTE).calls
    assert call == ToolCall(name="add", arguments={"a": 1})


def test_a_tag_that_only_one_effort_opens_is_taken_from_the_prompt():
    prompt = "<|turn|>assistant\n<my|think_fast>\n"
    markup = learn()[1].after(prompt)
    read = markup.read("9?</my|think_fast>12", opened=markup.turn.opens_reasoning(prompt))
    assert read[:2] == ("9?", "12")
