"""An arm's factors, each as a short text that changes when its content does."""

from whybench.records.digest import digest
from whybench.records.round import Arm, Build, Host, Round
from whybench.units import spell

SHORT_HASH = 12
UNNAMED = ("", "unknown")


def factors_of(record: Round, arm: Arm) -> dict[str, str | None]:
    """Return every factor of an arm, with None where it is not known."""
    host = record.host_of(arm)
    settings = (arm.sent if arm.is_imported else arm.requested.settings).given()
    if template := settings.get("chat_template"):
        settings["chat_template"] = with_hash(template.name, digest(template.text))
    if arm.draft:
        settings["speculative"] = with_hash(arm.draft.name, arm.draft.sha256)
    return {
        **setup_factors(arm),
        **{f"settings.{name}": spell(value) for name, value in settings.items()},
        **{
            f"protocol.{key}": spell(value) for key, value in arm.requested.protocol.given().items()
        },
        "suite": ", ".join(with_hash(suite.name, suite.prompts_sha256) for suite in record.suites),
        "scorer": digest([suite.scoring_sha256 for suite in record.suites])[:SHORT_HASH],
        **({"judge": judge_of(record)} if record.judge else {}),
        "host": _host(host) if host else None,
        "runner": _tool(arm.engine) if arm.is_imported else f"whybench {record.whybench}",
    }


def setup_factors(arm: Arm) -> dict[str, str | None]:
    """Return the factors that say what was loaded: model, quant, engine and template."""
    origin = (arm.weights.source_sha256 or arm.weights.sha256) if arm.weights else None
    no_engine = arm.is_imported and arm.engine.engine in UNNAMED
    return {
        "model": None if arm.model in UNNAMED else with_hash(arm.model, origin),
        "quant": _quant(arm),
        "engine": None if no_engine else with_hash(arm.engine.label, content_of(arm.engine)),
        "template": arm.template_sha256 and arm.template_sha256[:SHORT_HASH],
    }


def _host(host: Host) -> str:
    return ", ".join(filter(None, [host.cpu, *host.gpus, host.os, host.fleet_id]))


def judge_of(record: Round) -> str | None:
    if not (judge := record.judge):
        return None
    settings = judge.requested.settings.model_dump(mode="json", exclude_none=True)
    content = [judge.weights and judge.weights.sha256, content_of(judge.engine), settings]
    return with_hash(f"{judge.model} on {judge.engine.label}", digest(content))


def content_of(build: Build) -> str | None:
    return digest(sorted(build.files.values())) if build.files else None


def with_hash(name: str, sha256: str | None) -> str:
    return f"{name} [{sha256[:SHORT_HASH]}]" if sha256 else name


def _quant(arm: Arm) -> str | None:
    if arm.weights:
        return f"{arm.weights.quant}, {arm.weights.bits_per_weight:.2f} bits per weight"
    name, bits = (arm.engine.reported.get(key) for key in ("quant", "bits_per_weight"))
    told = [str(name)] * bool(name) + [f"{bits} bits per weight"] * bool(bits)
    return ", ".join(told) or None


def _tool(build: Build) -> str | None:
    return str(build.reported.get("tool") or "") or None
