"""From flags to what they ask for, with all that can be checked without touching a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from whybench.agents.loop import prepare
from whybench.errors import BadInput
from whybench.files.lookup import find_file
from whybench.plan.config import Inherited, Request, options_of, stack
from whybench.plan.options import Layer, Options, from_file, from_flags, from_record
from whybench.progress import Progress
from whybench.records.round import Round
from whybench.records.suite import Suite, Test
from whybench.store.catalog import find_round, find_whole_round
from whybench.store.rounds import SavedRound
from whybench.suites.contamination import with_contamination_checks
from whybench.suites.contents import first_tests, sample_tests, with_tags, with_tests
from whybench.workflows.suites import is_benchmark, open_suite

DEFAULT_CONFIG = "quick"
DEFAULT_SUITE = "smoke"


def request_from_flags(flags: Mapping[str, Any], progress: Progress) -> Request:
    own = {key: value for key, value in flags.items() if key != "config"}
    return read_request(from_flags(own), flags.get("config"), progress)


def read_request(given: Layer, preset: str | None, progress: Progress) -> Request:
    """Lay what the user gave over a preset, and both over any round that is being repeated."""
    is_chosen = bool(preset)
    preset = preset or (None if given.options.get("from_round") else DEFAULT_CONFIG)
    layers = [from_file(find_file(preset, "configs")), given] if preset else [given]
    suites = stack(layers).options.suite or ()
    asked = layers if is_chosen else [given]
    if any(map(is_benchmark, suites)) and not any("order" in layer.options for layer in asked):
        layers.append(Layer({"order": ("fixed",)}))  # the usual four would take days
    config = stack(layers)
    if config.options.from_round is None:
        return Request(config)
    saved, arm = find_round(config.options.results, config.options.from_round, progress)
    if saved.record.is_imported:
        raise BadInput(
            f"{saved.record.id} was imported, and lacks the details needed to run it again.",
            "Name the model and the suite for a round of your own.",
        )
    return request_to_repeat(saved.record, arm, layers)


def request_to_repeat(record: Round, arm: str | None, layers: Sequence[Layer]) -> Request:
    named = frozenset(key for layer in layers for key in layer.factors())
    return Request(stack([from_record(record, arm), *layers]), Inherited.of(record), named)


def request_on(
    reference: str, flags: Mapping[str, Any], progress: Progress
) -> tuple[SavedRound, Request]:
    """Find a whole saved round, and the request that repeats it with these flags."""
    saved = find_whole_round(options_of(flags).results, reference, progress)
    return saved, request_to_repeat(saved.record, None, [from_flags(flags)])


def read_suites(request: Request, progress: Progress) -> list[Suite]:
    options = request.config.options
    if request.inherited and options.suite is None:
        suites = _inherited_suites(request.inherited, options)
    else:
        names = options.suite or [DEFAULT_SUITE]
        lock = None if options.repin else options.lock
        suites = [open_suite(name, options.scorer, progress, lock) for name in names]
    name, times = Counter(suite.name for suite in suites).most_common(1)[0]
    if times > 1:
        raise BadInput(f"Two suites are called '{name}'.", "Give one of them another 'name:'.")
    suites = with_tags(suites, options.tag) if options.tag else suites
    if options.sample:
        suites = [sample_tests(suite, options.sample, options.seed) for suite in suites]
    limited = [first_tests(suite, options.limit) if options.limit else suite for suite in suites]
    if options.contamination:
        limited = [with_contamination_checks(suite, options.seed) for suite in limited]
    if request.inherited or any(test.task for suite in limited for test in suite.tests):
        return [with_tests(suite, map(_state_task, suite.tests)) for suite in limited]
    return limited  # whose hashes are fresh, and slow to take again


def _state_task(test: Test) -> Test:
    return prepare(test) if test.task and not test.input else test


def _inherited_suites(inherited: Inherited, options: Options) -> list[Suite]:
    if options.scorer:
        raise BadInput(
            "--scorer is for tests that name no scorer, and a saved round's tests all have one.",
            "Give the suite's file as well, with --suite.",
        )
    return list(inherited.suites)
