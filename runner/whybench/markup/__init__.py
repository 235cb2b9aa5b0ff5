"""Learns from a chat template how its model marks reasoning, answers and tool calls.

A list of model families is always behind, but a template knows its own markup. So known turns are
rendered through it, and the text around their parts is what a reply is read by.
"""

from whybench.markup.learning import learn_markup
from whybench.markup.reading import Markup, ReadReply
from whybench.markup.samples import TemplateSampler

__all__ = ["Markup", "ReadReply", "TemplateSampler", "learn_markup"]
