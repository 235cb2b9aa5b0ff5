import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.chat import reasoning
from whybench.chat.reasoning import split_reasoning
from whybench.chat.toolcalls.arguments import read_arguments
from whybench.chat.toolcalls.native import parse_native
from whybench.chat.toolcalls.sending import as_sent, parse_prompted, with_own_names
from whybench.records.suite import Message, ToolCall

quick = settings(max_examples=50, derandomize=True, deadline=None)

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "id": {"type": "string"}}}
TOOLS = [{"name": "math.add", "description": "Adds.", "parameters": SCHEMA}]
ADD = ToolCall(name="add", arguments={"n": 3})
HERMES = '<tool_call>\n{"name": "add", "arguments": {"n": 3}}\n</tool_call>'
XML = "<function=add>\n<parameter=n>\n3\n</parameter>\n</function>"
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
CONVERSATION = [
    Message(role="system", content="Be brief."),
    Message(role="user", content="Add."),
    Message(
        role="assistant",
        content="",
        reasoning="secret",
        calls=(
            ToolCall(name="math.add", arguments={"n": 3}),
            ToolCall(name="no such", arguments="{oops"),
        ),
    ),
    Message(role="tool", content="4"),
    Message(role="tool", content="error"),
]
objects = st.dictionaries(
    st.text("aé ", max_size=3),
    st.recursive(
        st.none()
        | st.integers()
        | st.text('a\n"\\}`é')
        | st.sampled_from(["</think>", HERMES, "\nCALL x"]),
        st.lists,
        max_leaves=4,
    ),
    max_size=3,
)
PIECES = [
    *("<tool_call>", "</tool_call>", "<function=f>", "<parameter=p>", "</function>", "<think>"),
    *("</think>", "[TOOL_CALLS]", "f[ARGS]", '{"name": "f", "arguments": ', "{", "[", '"', "}"),
    *("<|channel|>commentary to=functions.f", "<|message|>", "\nCALL f ", "\nCALL f {", "\n", " "),
    *("analysis", "assistant to=functions.f", "```\n", '{"a": "\\ud800"}', '{"a": NaN}'),
]


@pytest.mark.parametrize("raw", [{"n": 3}, '{"n":3}', json.dumps('{"n": 3}')])
def test_arguments_read_the_same_as_an_object_or_a_string(raw):
    assert read_arguments(raw) == {"n": 3}


@pytest.mark.parametrize(
    "raw", ['{"n": ', "[1]", '{"n": 1e999}', '{"n": "\\ud800"}', '{"n":' * 99 + "1" + "}" * 99]
)
def test_arguments_that_a_record_cannot_hold_stay_raw(raw):
    assert read_arguments(raw) == raw


@pytest.mark.parametrize(
    ("text", "thought"),
    [
        (HERMES, ""),
        (f"<think>Hm.</think>\n\n{HERMES}<|im_end|>", "Hm."),
        (HERMES.removesuffix("</tool_call>"), ""),
        ('<tool_call>{"arguments": "{\\"n\\": 3}", "name": "add"}</tool_call>', ""),
        (f"<tool_call>\n{XML}\n</tool_call>", ""),
        (XML, ""),
        (
            f"{ANALYSIS}<|channel|>commentary to=functions.add <|constrain|>json<|message|>"
            '{"n":3}<|call|>',
            "Hm.",
        ),
        (f'{ANALYSIS} to=functions.add<|channel|>commentary json<|message|>{{"n":3}}', "Hm."),
        (' to=functions.add<|channel|>commentary json<|message|>{"n":3}<|call|>', ""),
        ('analysisHm.assistantcommentary to=functions.add json{"n":3}', "Hm."),
        ('[TOOL_CALLS] [{"name": "add", "arguments": {"n": 3}}]</s>', ""),
        ('[THINK]Hm.[/THINK][TOOL_CALLS]add[ARGS]{"n": 3}', "Hm."),
        ('[TOOL_CALLS]add[CALL_ID]a1b2c3d4e[ARGS]{"n": 3}', ""),
        ('<|python_tag|>{"name": "add", "parameters": {"n": 3}}<|eom_id|>', ""),
        ('{"name": "add", "parameters": {"n": 3}}', ""),
        ('<function=add>{"n": 3}</function>', ""),
    ],
)
def test_each_familys_call_is_taken_out_and_its_reasoning_left(text, thought):
    rest, calls = parse_native(text)
    assert calls == (ADD,)
    assert split_reasoning(rest) == (thought, "", True)


def test_several_calls_keep_their_order_and_the_prose_round_them():
    rest, calls = parse_native(f"First.{HERMES}{HERMES.replace('add', 'sub')} Done.")
    assert (rest, [call.name for call in calls]) == ("First. Done.", ["add", "sub"])


@pytest.mark.parametrize(("opening", "closing"), reasoning.CLOSING_TAGS.items())
def test_a_call_inside_reasoning_is_no_call(opening, closing):
    for text in (opening + HERMES + closing, opening + HERMES, HERMES + closing):
        assert parse_native(text) == (text, ())
    assert parse_native(HERMES, opened=True) == (HERMES, ())
    assert parse_native(HERMES + closing + HERMES, opened=True) == (HERMES + closing, (ADD,))


@pytest.mark.parametrize(
    "text",
    [
        f"<|channel|>analysis<|message|>Use to=functions.add or {HERMES}<|end|>",
        '{"name": "Oslo", "population": 7}',
        "Write `<tool_call>` first.",
        "<tool_call>add three</tool_call>",
    ],
)
def test_what_is_no_call_stays_in_the_text(text):
    assert parse_native(text) == (text, ())


@pytest.mark.parametrize(
    ("text", "raw"),
    [
        ('<tool_call>{"name": "add", "arguments": {n: 3}}</tool_call>', "{n: 3}}"),
        ("<tool_call><function=add><parameter=n>3", "<parameter=n>3"),
        ('[TOOL_CALLS]add[ARGS]{"n": ', '{"n":'),
    ],
)
def test_a_broken_call_keeps_its_raw_arguments(text, raw):
    assert parse_native(text) == ("", (ToolCall(name="add", arguments=raw),))


def test_the_schema_says_whether_an_xml_value_is_text():
    text = "<function=math_add><parameter=n>\n7\n</parameter><parameter=id>\n7\n</parameter>"
    assert parse_native(f"{text}</function>", TOOLS)[1][0].arguments == {"n": 7, "id": "7"}


@pytest.mark.parametrize(
    "answer",
    [
        'CALL add {"n": 3}',
        '```\nCALL add {"n": 3}\n```',
        '`CALL add {"n": 3}`',
        '**CALL** add({"n": 3})',
        'CALL: add\n{\n  "n": 3\n}',
    ],
)
def test_a_prompted_call_is_read_through_markdown(answer):
    assert parse_prompted(f"Adding.\n{answer}") == ("Adding.", (ADD,))


def test_prompted_calls_may_be_bare_or_broken_but_not_prose():
    assert parse_prompted("CALL look")[1] == (ToolCall(name="look", arguments={}),)
    assert parse_prompted("CALL add {n: 3}")[1] == (ToolCall(name="add", arguments="{n: 3}"),)
    assert parse_prompted("CALL me later") == ("CALL me later", ())


def test_a_call_that_follows_an_invented_result_is_not_made():
    assert parse_prompted('CALL add {"n": 3}\nRESULT add\n4\nCALL add {"n": 4}')[1] == (ADD,)


def test_a_native_request_suits_strict_servers():
    messages, tools = as_sent(CONVERSATION, TOOLS, "native")
    calls = messages[2]["tool_calls"]
    assert [call["id"] for call in calls] == [result["tool_call_id"] for result in messages[3:]]
    assert all(re.fullmatch("[a-z0-9]{9}", call["id"]) for call in calls)
    assert [call["function"]["name"] for call in calls] == ["math_add", "no_such"]
    assert json.loads(calls[1]["function"]["arguments"]) == {"unreadable": "{oops"}
    assert tools == [{"type": "function", "function": TOOLS[0] | {"name": "math_add"}}]
    assert "secret" not in str(messages)


def test_a_prompted_request_is_plain_text_in_alternating_roles():
    messages, tools = as_sent(CONVERSATION, TOOLS, "prompted")
    assert tools == []
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert messages[0]["content"].startswith("Be brief.")
    assert json.dumps(SCHEMA) in messages[0]["content"]
    assert messages[3]["content"] == "RESULT math.add\n4\n\nRESULT no such\nerror"


@pytest.mark.parametrize("style", ["native", "prompted"])
def test_a_plain_conversation_passes_through(style):
    assert as_sent(CONVERSATION[1:2], (), style) == ([{"role": "user", "content": "Add."}], [])


@quick
@given(st.lists(st.text("a._2é", max_size=3) | st.text("a.", min_size=70), unique=True))
def test_legal_names_map_back(names):
    tools = [{"name": name} for name in names]
    sent = [tool["function"]["name"] for tool in as_sent([], tools, "native")[1]]
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in sent)
    calls = with_own_names([ToolCall(name=name, arguments={}) for name in sent], tools)
    assert [call.name for call in calls] == names


@quick
@given(st.lists(objects, min_size=1, max_size=3))
def test_any_arguments_survive_the_round_trip(each):
    calls = tuple(ToolCall(name="f", arguments=arguments) for arguments in each)
    sent, _ = as_sent([Message(role="assistant", content="Hi.", calls=calls)], TOOLS, "prompted")
    assert parse_prompted(sent[-1]["content"]) == ("Hi.", calls)
    raw = "".join(f"<tool_call>{call.model_dump_json()}</tool_call>" for call in calls)
    assert parse_native(raw) == ("", calls)


@settings(quick, max_examples=200)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_left_whole_or_gives_calls_that_can_be_stored(text):
    for rest, calls in (parse_native(text), parse_prompted(text)):
        assert calls or rest == text
        assert all(ToolCall.model_validate_json(call.model_dump_json()) == call for call in calls)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("<tool_call><function=add><parameter=n>\n3\n</tool_call>", [{"n": 3}]),
        (XML.replace("3", "use </parameter> so"), [{"n": "use </parameter> so"}]),
        (XML.replace("\n3\n", "<![CDATA[a < b]]>"), [{"n": "a < b"}]),
        ('[TOOL_CALLS]add[ARGS][TOOL_CALLS]add[ARGS]{"n": 3}', [{}, {"n": 3}]),
        ('<tool_call>add{"n": 3}</tool_call>', [{"n": 3}]),
        ("<function=add><parameter=n>3</parameter><param", ["<parameter=n>3</parameter><param"]),
    ],
)
def test_a_call_that_departs_from_its_markup_is_read_unless_it_was_cut_off(text, arguments):
    assert [call.arguments for call in parse_native(text)[1]] == arguments
