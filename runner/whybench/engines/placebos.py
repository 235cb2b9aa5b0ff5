"""Placebos: ways to launch an engine that lose nothing, and round differently.

Another batch size helps only where it selects another kernel, which it seldom does for a short
prompt. So attention is also scaled by a few millionths, far less than a 16-bit cache can hold.
"""

from whybench.records.settings import Settings

BATCH_STEP = 8
BATCH_SIZES = 32  # after which they repeat, so that none needs more memory than the default
NUDGE = 2**-20  # eight steps of a 32-bit float, so that no parser rounds it away
BATCH_FLAGS = ("-ub", "--ubatch-size")
SCALE_FLAGS = ("--yarn-attn-factor",)


def with_placebo_flags(settings: Settings, number: int) -> Settings | None:
    """Add a placebo's flags, but none that the user gave. The workers read llama-server's too."""
    given = settings.engine_args or ()
    values = {
        BATCH_FLAGS: BATCH_STEP * (2 + (number - 1) % BATCH_SIZES),
        SCALE_FLAGS: 1 + number * NUDGE,
    }
    added = [
        word
        for flags, value in values.items()
        if not set(flags).intersection(given)
        for word in (flags[0], str(value))
    ]
    return settings.but(engine_args=(*given, *added)) if added else None
