"""What a path is about, and those of its settings whose changes the audit log spells out."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import Max, Model

from rewards.redaction import redact
from webapp.models import Dataset, Export, JudgeEndpoint, Pipeline, Queue, Reward, Rubric, Run, Sweep, User

_NAMED = ("name", "archived")
_KINDS: dict[str, tuple[type[Model], tuple[str, ...]]] = {
    "datasets": (Dataset, _NAMED),
    "rubrics": (Rubric, _NAMED),
    "rewards": (Reward, _NAMED),
    "runs": (Run, (*_NAMED, "priority")),
    "workers/queue": (Run, ("priority",)),
    "evaluations": (Run, _NAMED),
    "runs/sweeps": (Sweep, _NAMED),
    "pipelines": (Pipeline, _NAMED),
    "exports": (Export, ()),
    "queues": (Queue, (*_NAMED, "blind", "overlap", "budget", "audit_share", "repeat_share", "lease_minutes")),
    "judges": (JudgeEndpoint, (*_NAMED, "url", "model", "api_key_env", "concurrency", "budget", "token_budget")),
    "people": (User, ("role", "is_active")),
}
_PATH = re.compile(rf"(?:/api/v1)?/({'|'.join(_KINDS)})/([0-9]{{1,18}})(?:/|$)")
_LABELS = {"is_active": "can sign in", "api_key_env": "key's variable"}


@dataclass(frozen=True)
class Subject:
    name: str
    link: str
    facts: dict[str, Any]

    def changes_since(self, before: "Subject") -> dict[str, Any]:
        changed = (name for name, value in self.facts.items() if value != before.facts[name])
        return {name: {"before": before.facts[name], "after": self.facts[name]} for name in changed}


def subject_at(path: str) -> Subject | None:
    if not (found := _PATH.match(path)):
        return None
    model, fields = _KINDS[found[1]]
    return _subject(model._default_manager.filter(pk=found[2]).first(), fields)


def newest_subject(tables: list[str], maker: User | None) -> Subject | None:
    """What they have just made, in the first of these tables that holds subjects."""
    models = {model._meta.db_table: model for model, _ in _KINDS.values() if model is not User}
    model = next((models[table] for table in tables if table in models), None)
    return _subject(model._default_manager.filter(created_by=maker).order_by("pk").last(), ()) if model else None


def _subject(row: Any, fields: tuple[str, ...]) -> Subject | None:
    if row is None:
        return None
    facts = {_LABELS.get(name, name.replace("_", " ")): getattr(row, name) for name in fields}
    if isinstance(row, Dataset | Rubric | Reward):
        facts["version"] = row.versions.aggregate(latest=Max("number"))["latest"]
    if isinstance(row, Queue):
        facts["experts"] = ", ".join(row.experts.values_list("username", flat=True))
    if isinstance(row, JudgeEndpoint):
        facts["url"] = redact(row.url)
    return Subject(str(row), "" if isinstance(row, User) else row.get_absolute_url(), facts)
