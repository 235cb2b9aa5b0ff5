"""Tool calls on their way to a model and back, in its native protocol or in a prompted one."""

from whybench.chat.toolcalls.arguments import Tool, read_arguments
from whybench.chat.toolcalls.native import parse_native
from whybench.chat.toolcalls.sending import as_sent, parse_prompted, with_own_names

__all__ = ["Tool", "as_sent", "parse_native", "parse_prompted", "read_arguments", "with_own_names"]
