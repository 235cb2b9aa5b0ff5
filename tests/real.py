"""The real engines and the small model, as tests and benchmarks get them."""

from functools import cache

from whybench.engines import MANAGED
from whybench.host import describe_host
from whybench.models import choose, locate, obtain
from whybench.progress import Progress

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def engine(name, build=None):
    return MANAGED[name].install(build, describe_host(), None, Progress())


@cache
def model(format, quant=None, source=MODEL):
    """Return the small model, or the one in the folder `source`, as an engine loads it."""
    builder = engine("mlx" if format == "mlx" else "llama.cpp")
    return obtain(choose(locate(str(source)), format, quant), lambda: builder.tools, Progress())
