"""What a stage noted and how it was set, as labels and values."""

from typing import Any

from webapp.models import Stage
from webapp.queries.settings import Labelled, method_settings, run_settings

_SHOWN_ELSEWHERE = ("name", "data", "model", "reward", "labels")


def stage_facts(stage: Stage) -> Labelled:
    facts = list(stage.facts)
    if score := stage.score:
        facts += [("Held-out score", score["reward"]), ("Examples", score["examples"])]
        facts += [(f"Term “{name}”", value) for name, value in score["terms"].items()]
        facts += [(f"On “{value}”" if value else "With no value", mean) for value, mean in sorted(score["by"].items())]
    return [(label, _figure(value)) for label, value in facts]


def stage_settings(stage: Stage) -> dict[str, Labelled]:
    """By section. A training stage's are its run's, once it has one."""
    if stage.method is None:
        return {}
    if stage.run and stage.run.spec.objective.trains:
        own = method_settings(stage.method, without=(*_SHOWN_ELSEWHERE, "settings"))
        return {"Stage": own} | run_settings(stage.run.spec)
    return {"Stage": method_settings(stage.method, without=_SHOWN_ELSEWHERE)}


def _figure(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z,.3f}".replace("-", "−")
    return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)
