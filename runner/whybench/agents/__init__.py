"""Agentic tasks: a model works over many turns with the tools of a simulated world."""

from whybench.agents.loop import check_task, prepare, run_task
from whybench.agents.memory import Said
from whybench.agents.worlds import WORLDS

__all__ = ["WORLDS", "Said", "check_task", "prepare", "run_task"]
