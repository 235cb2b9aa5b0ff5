"""How the two sides were asked: their settings, protocols, prompts and orders."""

from collections.abc import Callable

from whybench.analysis.core.differences import Differences, compare_defaults, compare_settings
from whybench.analysis.core.factors import SHORT_HASH
from whybench.analysis.explain.pairing import Pairing
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.text_diff import prompt_change
from whybench.records.digest import digest
from whybench.records.round import Arm, PassOrder, Trial
from whybench.records.settings import GREEDY, LAUNCH_SETTINGS, Settings
from whybench.units import count, spell

OF_TEMPLATE = ("settings.chat_template", "model", "quant", "engine")
OF_PROMPT = ("system_prompt", "thinking", "reasoning_effort", "reasoning_budget", "template_args")
OF_DEFAULTS = ("engine", "settings.engine_args", "settings.extra_body", "host", "model", "quant")
SETTING_BEHIND = {"device": "gpu_layers", "layers": "gpu_layers", "slots": "concurrency"}


def compare_asking(found: Differences, pairing: Pairing) -> None:
    a, b = pairing.a, pairing.b
    tests = [(pair.a.test, pair.b.test) for pair in pairing.pairs]
    unasked = compare_settings(found, a.arm, b.arm, tests)
    for name, values in (unasked | _other_defaults(a.arm, b.arm)).items():
        has_cause = found.blame(_causes_of(name, found, a.arm, b.arm), name, *values)
        if not (has_cause or _follows_context(name, a.arm, b.arm)):
            found.add(f"settings.{name}", *values)
    _compare_prompts(found, pairing)
    _compare_modelfiles(found, a.arm, b.arm)
    _compare_orders(found, pairing)


def _other_defaults(a: Arm, b: Arm) -> dict[str, tuple[str, str]]:
    """Return the defaults that differ, less those that only echo a setting that differs."""
    return {
        name: (spell(old), spell(new))
        for name, (old, new) in compare_defaults(a, b).items()
        if old is not None and new is not None
        if name not in Settings.model_fields
        or (name not in LAUNCH_SETTINGS and getattr(a.sent, name) == getattr(b.sent, name))
    }


def _follows_context(name: str, a: Arm, b: Arm) -> bool:
    """Say whether this is a context that whybench sized, or a default as long as the context."""
    if name == "context":
        return a.is_managed and b.is_managed
    return all(arm.effective.get(name, -1) == arm.effective.get("context") for arm in (a, b))


def _causes_of(name: str, found: Differences, a: Arm, b: Arm) -> list[str]:
    if _follows_context(name, a, b):
        sizing = [factor for factor in found.changes if factor.startswith("protocol.")]
        return ["settings.context", "suite", "settings.max_tokens", *sizing, *found.candidates]
    if name in GREEDY:
        return ["settings.sampling", "settings.extra_body", "model", "engine"]
    own = SETTING_BEHIND.get(name, name.partition(".")[0])
    # On a pinned build and weights nothing changes by itself.
    pinned = a.is_managed and b.is_managed
    return [f"settings.{own}", *OF_DEFAULTS, *(found.candidates if pinned else ())]


def _compare_prompts(found: Differences, pairing: Pairing) -> None:
    old, new = pairing.a.arm.template_sha256, pairing.b.arm.template_sha256
    if old and new and old != new:
        hashes = old[:SHORT_HASH], new[:SHORT_HASH]
        if not found.blame(OF_TEMPLATE, "template", *hashes):
            found.add("template", *hashes)
    asked = [name for name in found.candidates if name.startswith(("settings.", "protocol."))]
    requests = _differing(pairing, lambda trial: trial.request_sha256)
    if requests and "runner" in found.changes and not (asked or "engine" in found.changes):
        found.changes["runner"] = found.changes["runner"].but(bears_on="behaviour")
        found.blame(["runner"], "requests", *requests)
    samples = pairing.a.arm.sample_prompts, pairing.b.arm.sample_prompts
    if prompts := _differing_prompts(pairing):
        causes = [
            *(name for name in asked if name.startswith("protocol.")),
            *(f"settings.{name}" for name in OF_PROMPT),
            *("template", *OF_TEMPLATE, "settings.extra_body", "settings.engine_args"),
            *(["runner"] if requests else []),
        ]
        if not found.blame(causes, "rendered prompt", *prompts):
            found.add("template", *prompts)  # one that prints the date, for instance
    elif samples[0] and samples[0] == samples[1]:
        found.know("template")


def _differing_prompts(pairing: Pairing) -> tuple[str, str] | None:
    """Describe each side's prompts by their length if that differs, else by their hash."""
    if not (change := prompt_change(pairing)):
        return None
    if change.tokens and change.tokens[0] != change.tokens[1]:
        old, new = (f"{count(tokens, 'token')} in {change.example}" for tokens in change.tokens)
        return old, new
    return _differing(pairing, lambda trial: trial.prompt_sha256)


def _compare_modelfiles(found: Differences, a: Arm, b: Arm) -> None:
    """Compare Ollama's digests, which also cover a template, a system prompt and options."""
    old, new = (str(arm.engine.reported.get("digest") or "")[:SHORT_HASH] for arm in (a, b))
    if a.weights and b.weights and old and new and old != new:
        causes = ["model", "quant", "template", "settings.context", "engine"]
        if not found.blame(causes, "Modelfile", old, new):
            found.add("engine", f"Modelfile {old}", f"Modelfile {new}")


def _differing(pairing: Pairing, hash_of: Callable[[Trial], str | None]) -> tuple[str, str] | None:
    """Return each side's hash over the shared tests in which the two differ."""
    olds, news = [], []
    for pair in pairing.pairs:
        old, new = ({*filter(None, map(hash_of, e.answered))} for e in (pair.a, pair.b))
        if old and new and old.isdisjoint(new):
            olds.append(min(old))
            news.append(min(new))
    if not olds:
        return None
    return digest(olds)[:SHORT_HASH], f"{digest(news)[:SHORT_HASH]} in {count(len(news), 'test')}"


def orders_of(side: Side) -> tuple[PassOrder, ...]:
    return tuple(dict.fromkeys(trial.order for trial in side.trials))


def _compare_orders(found: Differences, pairing: Pairing) -> None:
    a, b = pairing.a, pairing.b
    old, new = orders_of(a), orders_of(b)
    if not (old and new) or all(pair.same_replies for pair in pairing.pairs):
        return
    if "unknown" in (*old, *new):
        found.unknown.append("order")
    elif set(old) != set(new):
        covers_b = a.order_free and (b.order_free or set(new) < set(old))
        if not (covers_b or (b.order_free and set(old) < set(new))):
            found.add("order", ", ".join(old), ", ".join(new))
    elif not (a.order_free or b.order_free or old == ("standalone",)):
        place = {(suite.name, test.id): at for at, (suite, test) in enumerate(a.record.tests())}
        places = [place[pair.a.key] for pair in pairing.pairs]
        if places != sorted(places):
            found.add("order", "the suite's tests", "the same tests, rearranged")
