"""The markup of today's model families, and the lessons that teach it to one tiny model.

Under a family's own chat template, the model writes what that family's models write after the
generation prompt. Every reply ends with the tiny model's one end token, which no engine shows.
"""

from typing import NamedTuple

from tests.tiny.lessons import ADD, END, Lesson, babble
from tests.tiny.templates import template

LESSONS = 14_400
PROMPT_TAIL = 36  # enough for the user's message and the generation prompt
REASONING = "Let me think it over, one step at a time, before I reply."
ANSWER = "Grass is green."
ARGUMENTS = {"a": 2, "b": 3}
JSON_ARGUMENTS = '{"a": 2, "b": 3}'
JSON_CALL = f'{{"name": "add", "arguments": {JSON_ARGUMENTS}}}'

# Which are special follows the families' own tokenizers, since llama-server drops those from text.
SPECIAL = """
    <|start|> <|end|> <|channel|> <|message|> <|constrain|> <|return|> <|call|> <|eom|> <|eot|>
    [INST] [/INST] [THINK] [/THINK] [TOOL_CALLS] [ARGS]
    <|turn> <turn|> <|channel> <channel|> <|tool_call> <tool_call|> <|"|>
    <|user|> <|assistant|> <|tool_call_start|> <|tool_call_end|> <SPECIAL_11>
    <|begin_user|> <|begin_assistant|> <|start_of_role|> <|end_of_role|> <|end_of_text|>
    <|tool_call|> <|im_user|> <|im_assistant|> <|im_middle|> <|tool_calls_section_begin|>
    <|tool_calls_section_end|> <|tool_call_begin|> <|tool_call_argument_begin|> ]~b] [e~[
    <｜User｜> <｜Assistant｜> <｜tool▁calls▁begin｜> <｜tool▁calls▁end｜> <｜tool▁call▁begin｜>
    <｜tool▁call▁end｜> <｜tool▁sep｜>
"""  # noqa: RUF001
ORDINARY = """
    <think> </think> <tool_call> </tool_call> <arg_key> </arg_key> <arg_value> </arg_value>
    <TOOLCALL> </TOOLCALL> <tool_calls> </tool_calls> <response> </response>
    <minimax:tool_call> </minimax:tool_call>
"""
MARKERS = dict.fromkeys(SPECIAL.split(), True) | dict.fromkeys(ORDINARY.split(), False)


class Family(NamedTuple):
    name: str
    template: str  # a file in llama.cpp's models/templates, without .jinja
    opening: str  # of the reasoning; empty where the generation prompt opens it
    closing: str
    call: str
    answer: str = ANSWER  # as it is written after reasoning
    has_switch: bool = False  # whether the template can turn thinking off
    reasons_with_tools: bool = True

    @property
    def question(self):
        """The prompt that gets ANSWER. An unknown prompt gets it too, but for white space."""
        return f"{self.name}: what colour is grass?"

    @property
    def request(self):
        """The prompt that gets a call of ADD with ARGUMENTS."""
        return f"{self.name}: please sum 2 and 3."

    def reasons(self, *, calls=False, thinking=True):
        """Say whether the reply has REASONING, given the value of the setting `thinking`."""
        return (thinking or not self.has_switch) and (self.reasons_with_tools or not calls)

    def reply(self, *, calls=False, thinking=True):
        """Return the raw text of the reply to `question`, or with `calls`, to `request`."""
        if not self.reasons(calls=calls, thinking=thinking):
            return self.call if calls else ANSWER
        return self.opening + REASONING + self.closing + (self.call if calls else self.answer)


FAMILIES = (
    Family(
        "Qwen3",
        "Qwen-Qwen3-0.6B",
        "<think>\n",
        "\n</think>\n\n",
        f"<tool_call>\n{JSON_CALL}\n</tool_call>",
        has_switch=True,
    ),
    Family(
        "Qwen3.5",
        "Qwen3.5-4B",
        "",
        "\n</think>\n\n",
        "<tool_call>\n<function=add>\n<parameter=a>\n2\n</parameter>\n"
        "<parameter=b>\n3\n</parameter>\n</function>\n</tool_call>",
        has_switch=True,
    ),
    Family(
        "gpt-oss",
        "openai-gpt-oss-120b",
        "<|channel|>analysis<|message|>",
        "<|end|>",
        "<|start|>assistant<|channel|>commentary to=functions.add <|constrain|>json"
        '<|message|>{"a":2,"b":3}',
        f"<|start|>assistant<|channel|>final<|message|>{ANSWER}",
    ),
    Family(
        "Ministral 3",
        "mistralai-Ministral-3-14B-Reasoning-2512",
        "[THINK]",
        "[/THINK]",
        f"[TOOL_CALLS]add[ARGS]{JSON_ARGUMENTS}",
    ),
    Family(
        "Gemma 4",
        "google-gemma-4-31B-it",
        "<|channel>thought\n",
        "\n<channel|>",
        "<|tool_call>call:add{a:2,b:3}<tool_call|>",
        has_switch=True,
    ),
    Family(
        "GLM-4.7",
        "GLM-4.7-Flash",
        "",
        "</think>",
        "<tool_call>add<arg_key>a</arg_key><arg_value>2</arg_value>"
        "<arg_key>b</arg_key><arg_value>3</arg_value></tool_call>",
        has_switch=True,
    ),
    Family(
        "LFM2.5",
        "LFM2.5-8B-A1B",
        "<think>",
        "</think>",
        "<|tool_call_start|>[add(a=2, b=3)]<|tool_call_end|>",
    ),
    Family(
        "Nemotron v2",
        "NVIDIA-Nemotron-Nano-v2",
        "",
        "\n</think>\n\n",
        f"<TOOLCALL>[{JSON_CALL}]</TOOLCALL>",
    ),
    Family(
        "Apriel 1.6",
        "Apriel-1.6-15b-Thinker-fixed",
        "",
        "\n[BEGIN FINAL RESPONSE]\n",
        f"<tool_calls>[{JSON_CALL}]</tool_calls>",
    ),
    Family(
        "Granite 3.3",
        "ibm-granite-granite-3.3-2B-Instruct",
        "<think>",
        "</think>",
        f"<|tool_call|>[{JSON_CALL}]",
        f"<response>{ANSWER}</response>",
        has_switch=True,
        reasons_with_tools=False,
    ),
    Family(
        "Muse Glimmer",
        "muse-glimmer",
        " to=self<|message|>",
        "<|eom|>",
        '<|start|>assistant to=add<|message|><atem:function_calls>\n<atem:invoke name="add">\n'
        '<atem:parameter name="a">2</atem:parameter>\n'
        '<atem:parameter name="b">3</atem:parameter>\n</atem:invoke>\n</atem:function_calls>',
        f"<|start|>assistant to=user<|message|>{ANSWER}",
    ),
    Family(
        "DeepSeek V3.1",
        "deepseek-ai-DeepSeek-V3.1",
        "",
        "</think>",
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>add<｜tool▁sep｜>{JSON_ARGUMENTS}"  # noqa: RUF001
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",  # noqa: RUF001
        has_switch=True,
    ),
    Family(
        "Kimi K2",
        "Kimi-K2-Thinking",
        "<think>",
        "</think>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.add:0"
        f"<|tool_call_argument_begin|>{JSON_ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    ),
    Family(
        "MiniMax M2",
        "MiniMax-M2",
        "",
        "\n</think>\n\n",
        '<minimax:tool_call>\n<invoke name="add">\n<parameter name="a">2</parameter>\n'
        '<parameter name="b">3</parameter>\n</invoke>\n</minimax:tool_call>',
    ),
)


def lesson(dice):
    """Draw one conversation, with the reply that the model is to learn."""
    family, calls, thinking = dice.choice(FAMILIES), dice.random() < 0.5, dice.random() < 0.7
    variables = {"enable_thinking": thinking, "thinking": thinking}
    prompt = dice.choice([family.question, babble(dice, 14)])
    if calls:
        tool = ADD | {"description": dice.choice([ADD["description"], babble(dice, 12)])}
        prompt, variables["tools"] = family.request, [{"type": "function", "function": tool}]
    reply = family.reply(calls=calls, thinking=thinking) + END
    messages = [{"role": "user", "content": prompt}]
    taught = Lesson(str(template(family.template)), messages, variables, reply)
    if REASONING not in reply or dice.random() < 0.8:
        return taught
    forced = dice.choice([family.closing.strip(), family.closing.rstrip()])
    _, _, resumed = reply.partition(REASONING + family.closing.rstrip())
    return taught._replace(opening=family.opening, reply=REASONING, forced=forced, resumed=resumed)
