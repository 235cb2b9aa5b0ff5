"""Which test runs when. Everything here follows from the seed."""

from collections.abc import Iterable, Sequence

from whybench.records.digest import digest
from whybench.records.round import ArmSpec, Design, Order, Pass, Round
from whybench.rng import Rng


def plan_passes(arms: Sequence[ArmSpec], design: Design, test_count: int) -> tuple[Pass, ...]:
    """Plan the passes. All arms run each order before the next, so that drift hits them alike."""
    passes: list[Pass] = []
    starts = [arm.for_engine for arm in arms]
    turn = sorted(arms, key=lambda arm: starts.index(arm.for_engine))  # so that they share a start
    for repeat in range(1, design.repeats + 1):
        starts_block = repeat % 2 and repeat > 1 and not design.orders[1:]
        if starts_block and permutation(2, f"{design.seed} block {repeat}")[0]:
            turn.reverse()  # two repeats of one order are a block: ABBA or BAAB, by lot
        for order in design.orders:
            tests = sequence(order, test_count, design.seed, repeat)
            for arm in turn:
                if order == "standalone" and arm.url:
                    continue  # someone else's server cannot be restarted
                number = len(passes) + 1
                passes.append(
                    Pass(number=number, arm=arm.name, order=order, repeat=repeat, tests=tests)
                )
            turn.reverse()  # ABBA: no arm is always the first on a cool machine
        if len(design.orders) % 2 == 0:
            turn.reverse()  # nor always the first in any one order
    return tuple(passes)


def numbered_after(record: Round, passes: Iterable[Pass]) -> list[Pass]:
    """Number a batch so that it follows the round's passes."""
    return [each.but(number=at) for at, each in enumerate(passes, start=len(record.passes) + 1)]


def sequence(order: Order, test_count: int, seed: int, repeat: int) -> tuple[int, ...]:
    match order:
        case "fixed":
            return tuple(range(test_count))
        case "reversed":
            return tuple(reversed(range(test_count)))
        case "random":
            return permutation(test_count, f"{seed} random {repeat}")
        case "balanced":
            return williams_row(test_count, f"{seed} balanced", repeat - 1)
        case "standalone":
            # Moving the tests between repeats tells machine drift from difficulty. The design is
            # relabelled so that it starts in the suite's own order.
            design = f"{seed} standalone"
            label = {test: at for at, test in enumerate(williams_row(test_count, design, 0))}
            return tuple(label[test] for test in williams_row(test_count, design, repeat - 1))


def williams_row(size: int, seed: str, index: int) -> tuple[int, ...]:
    """Return a row of a Williams (1949) design; each is followed by its reverse.

    Over 2 × size rows, every test takes every position twice and follows every other twice.
    """
    cycle, index = divmod(index, 2 * size)
    labels = permutation(size, f"{seed} labels {cycle}")
    shift = permutation(size, f"{seed} rows {cycle}")[index // 2]
    zigzag = ((step + 1) // 2 if step % 2 else -(step // 2) for step in range(size))
    row = tuple(labels[(cell + shift) % size] for cell in zigzag)
    return row[::-1] if index % 2 else row


def permutation(size: int, seed: str) -> tuple[int, ...]:
    return tuple(Rng(seed).shuffled(range(size)))


def sampler_seed(seed: int, suite: str, test: str, repeat: int) -> int:
    """Return a seed that is equal across arms and orders, and new at each repeat."""
    return int(digest([seed, suite, test, repeat])[:8], 16) >> 1
