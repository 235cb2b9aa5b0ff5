"""When two arms ran the same model. The three levels differ in strictness on purpose."""

import re

from whybench.records.outline import ArmOutline
from whybench.records.round import Arm, Weights

# What a file's or a repository's name says of the packing, and not of the model.
PACKING = re.compile(r"[-_.:](?:i?q\d\w*|b?f(?:p)?(?:16|32)|\d+-?bit|gguf|mlx|latest)\b")


def have_same_source(a: Weights, b: Weights) -> bool:
    """Say whether hashes prove one model. Speed claims need this level, where names prove nothing.

    They were built from the same weights, or are quants that were published together.
    """
    if {a.sha256, a.source_sha256} & {b.sha256, b.source_sha256} - {None}:
        return True
    published_together = a.revision is not None and (a.name, a.revision) == (b.name, b.revision)
    return published_together and (a.architecture, a.parameters) == (b.architecture, b.parameters)


def are_same_model_in_round(a: Arm, b: Arm) -> bool:
    """Say whether two arms of one round are one model. There, one name is one source."""
    if not (a.weights and b.weights):
        return a.model == b.model
    return a.requested.model == b.requested.model or have_same_source(a.weights, b.weights)


def seem_same_model(one: Arm | ArmOutline, other: Arm) -> bool:
    """Say whether arms of any rounds are one model. Where hashes cannot tell, names do."""
    a, b = one.weights, other.weights
    if a and b:
        if a.sha256 == b.sha256:
            return True
        if a.source_sha256 and b.source_sha256:
            return a.source_sha256 == b.source_sha256
        if (a.format, a.quant) == (b.format, b.quant) or abs(a.parameters / b.parameters - 1) > 0.5:
            return False
    return bare_name(one.model) == bare_name(other.model)


def bare_name(name: str) -> str:
    """Return a model's name without its owner, its quant and its format."""
    return PACKING.sub("", name.lower().rstrip("/").rpartition("/")[2])
