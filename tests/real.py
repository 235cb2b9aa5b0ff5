"""The real engines and the small model, as tests and benchmarks get them."""

from functools import cache

from whybench.engines import MANAGED
from whybench.host import describe_host
from whybench.models.choose import choose
from whybench.models.locate import locate
from whybench.models.obtain import obtain
from whybench.progress import Progress

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def engine(name, build=None):
    return MANAGED[name].install(build, describe_host(), None, Progress())


@cache
def model(format, quant=None, source=MODEL):
    """Return the small model, or the one in the folder `source`, as an engine loads it."""
    choice = choose(locate(str(source)), format, quant)
    return obtain(choice, lambda: tools(format), Progress())


def tools(format):
    """Of a build that is named, since the check of the default one would start an engine."""
    return (engine("mlx") if format == "mlx" else engine("llama.cpp", "9222")).tools


def quickly(name):
    """Return a round's flags for an engine, without the costs that most tests are not about.

    A build that is named is not checked, and two threads spin if anything else wants a core.
    """
    if name == "llama.cpp":
        name += f"@{engine(name).build.version}"
    return ["--engine", name, *["--set", "threads=1"] * name.startswith("llama.cpp@")]
