"""Which of the fields that carry a setting the server reads, once all together are seen to work."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from whybench.execute.knobs.behaviour import ProbeTally, Witness, first_to_part
from whybench.execute.knobs.bench import ProbeClient
from whybench.execute.knobs.proof import Proof, Unsettled


def narrow_to_working_fields(
    proof: Proof, bench: ProbeClient, setting: str, *checks: Callable[[ProbeClient], bool]
) -> Proof:
    """Each check is given one field at a time. The first that some field passes decides."""
    fields = bench.server.spelling.get(setting, ())
    if proof.verdict != "applied" or len(fields) < 2:
        return proof
    with suppress(Unsettled):  # the verdict stands without the search
        for works in checks:
            if working := [field for field in fields if works(bench.spelt(setting, [field]))]:
                return proof.but(dropped=tuple(field for field in fields if field not in working))
    return proof


def proof_of(tally: ProbeTally, bench: ProbeClient) -> Proof:
    """The tally's verdict, and the spelling where replies repeat well enough to tell."""
    contrast = tally.contrast

    def shows_again(witness: Witness, alone: ProbeClient) -> bool:
        prompt, (a, _, b) = contrast.prompt(witness.number), contrast.sides(witness.number)
        said = alone.say(prompt, a, witness.tokens)
        return bool(first_to_part([said, alone.say(prompt, b, witness.tokens, [said])]))

    # A difference may not come back once the prompt is cached. The latest are likeliest to.
    checks = [partial(shows_again, witness) for witness in reversed(tally.witnesses)]
    proof = tally.proof()
    return proof if tally.noisy else narrow_to_working_fields(proof, bench, contrast.name, *checks)
