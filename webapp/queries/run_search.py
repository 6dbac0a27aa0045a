"""Searching, filtering and sorting the list of runs, with the same result on both databases."""

import re
from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Case, Exists, F, FloatField, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Collate, Lower

from webapp.forms.searching import found_in
from webapp.models import Run, RunState, RunTag, StepMetrics
from workers.methods.objectives.slot import OBJECTIVES

# Each column's first order: a minus is from high to low.
SORTS = ("name", "state", "-step", "-reward", "-held_out", "-launched")
DEFAULT_SORT = "-launched"

_SEARCHED = ("name", "notes", "definition__model", "dataset_version__dataset__name", "created_by__username")
_NUMBER = re.compile(r"(#?)([0-9]{1,9})")
_RUN_KEY = re.compile(r"/([0-9a-f]{32})/")
_TAGS_OFFERED = 200


def matching(runs: QuerySet[Run], text: str = "", state: str = "", tag: str = "") -> QuerySet[Run]:
    """Each word of the text must be found somewhere."""
    runs = runs.filter(*map(_has_word, text.split()))
    if state:
        runs = runs.filter(state=state)
    return runs.filter(tags__name=tag.lower()) if tag else runs


def _has_word(word: str) -> Q:
    in_a_tag = Exists(RunTag.objects.filter(found_in(word, "name"), run=OuterRef("pk")))
    in_text = found_in(word, *_SEARCHED) | Q(in_a_tag)
    if number := _NUMBER.fullmatch(word):
        return Q(pk=number[2]) if number[1] else Q(pk=number[2]) | in_text
    return in_text


def in_order(runs: QuerySet[Run], sort: str = DEFAULT_SORT) -> QuerySet[Run]:
    """For the rows of `run_list`. Empty cells come last either way, and ties go to the newer run."""
    keys = _sort_keys(sort.removeprefix("-"))
    orders = (key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True) for key in keys)
    return runs.order_by(*orders, "-pk")


def _sort_keys(column: str) -> list[Any]:
    """Where a column shows a loss in place of a score, those rows follow the scores, and a low loss counts as high."""
    match column:
        case "name":  # By bytes, since PostgreSQL would otherwise follow its locale.
            return [Lower(Collate("name", "C" if connection.vendor == "postgresql" else "BINARY"))]
        case "state":
            return [Case(*(When(state=state, then=place) for place, state in enumerate(RunState)))]
        case "reward":
            unsteered = [kind for kind, objective in OBJECTIVES.classes.items() if not objective.needs_reward]
            shows_loss = When(definition__objective__kind__in=unsteered, then=-_latest("loss"))
            reward = Case(When(definition__objective__kind__in=unsteered, then=None), default=_latest("reward"))
            return [reward, Case(shows_loss)]
        case "held_out":
            return [F("held_out"), -_latest("held_out_loss")]
        case "step":
            return [F("step")]
    return [F("pk")]


def _latest(metric: str) -> Subquery:
    value = Cast(KT(f"values__{metric}"), FloatField())
    rows = StepMetrics.objects.filter(run=OuterRef("pk")).order_by("-step")
    return Subquery(rows.annotate(value=value).values("value")[:1])


def tags_in_use(*, archived: bool) -> list[str]:
    names = RunTag.objects.filter(run__archived=archived).values_list("name", flat=True).distinct()
    return sorted(names[:_TAGS_OFFERED])


def load_model_runs(runs: Sequence[Run]) -> None:
    """Fills in each one's `model_run` with one query, where each would make its own."""
    keys = {run: _RUN_KEY.findall(run.definition["model"]) for run in runs}
    found = {run.key.hex: run for run in Run.objects.filter(key__in=[key[-1] for key in keys.values() if key])}
    for run, key in keys.items():
        run.model_run = found.get(key[-1]) if key else None
