"""Proof that each setting takes effect. An accepted request or an echoed value is none."""

from whybench.execute.verify.arms import verify_arms
from whybench.execute.verify.findings import refuse_ignored
from whybench.execute.verify.template import refuse_rejected_level

__all__ = ["refuse_ignored", "refuse_rejected_level", "verify_arms"]
