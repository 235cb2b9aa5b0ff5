"""The machine that a round runs on: what it is, and what it goes through in each trial."""

from whybench.host.checks import Concern, check_gpu, check_host
from whybench.host.describe import describe_host
from whybench.host.monitor import Conditions, Monitor
from whybench.host.sleep import stay_awake
from whybench.host.sources import missing_readings

__all__ = [
    "Concern",
    "Conditions",
    "Monitor",
    "check_gpu",
    "check_host",
    "describe_host",
    "missing_readings",
    "stay_awake",
]
