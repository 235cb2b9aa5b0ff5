"""Proof that each setting takes effect. An accepted request or an echoed value is none."""

from whybench.execute.knobs.findings import refuse_ignored
from whybench.execute.knobs.levels import refuse_rejected_level
from whybench.execute.knobs.verification import verify_arms

__all__ = ["refuse_ignored", "refuse_rejected_level", "verify_arms"]
