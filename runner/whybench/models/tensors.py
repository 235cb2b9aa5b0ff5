"""What a model's tensors say about it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Tensor(NamedTuple):
    kind: str  # Q4_K, 4bit, bf16
    weights: int
    size_bytes: int  # with its scales
    name: str = ""


@dataclass(frozen=True)
class Contents:
    tensors: tuple[Tensor, ...]  # holding at least one weight
    declared_quant: str | None  # by the header or the config
    architecture: str | None
    trained_context: int | None
    sampling: dict[str, float] = field(default_factory=dict)

    @property
    def parameters(self) -> int:
        return sum(tensor.weights for tensor in self.tensors)

    @property
    def bits_per_weight(self) -> float:
        return 8 * sum(tensor.size_bytes for tensor in self.tensors) / self.parameters

    @property
    def shares(self) -> dict[str, float]:
        """Return each kind's share of the weights, largest first."""
        weights: Counter[str] = Counter()
        for tensor in self.tensors:
            weights[tensor.kind] += tensor.weights
        total = weights.total()
        return {kind: count / total for kind, count in weights.most_common()}

    @property
    def commonest_kind(self) -> str:
        return next(iter(self.shares))

    def describe_mix(self) -> str:
        parts = [f"{share:.0%} {kind}" for kind, share in self.shares.items() if share >= 0.005]
        return f"the tensors are {', '.join(parts)} ({self.bits_per_weight:.2f} bits per weight)"
