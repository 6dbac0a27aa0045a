"""The rows that `gradeloop agreement` and `gradeloop audit` read."""

from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Prefetch

from webapp.importers.text_cells import to_cell
from webapp.models import Rollout, Run, Split
from webapp.queries.agreement_cases import Case
from webapp.queries.label_scope import Scope
from webapp.queries.labelled import labelled
from webapp.queries.tallies import Measure, measures
from webapp.review import scores
from webapp.review.comparable import Question


def agreement_rows(question: Question, items: list[list[Case]]) -> Iterator[list[object]]:
    """Ordinal answers are numbered from 1, so that the command knows their order."""
    yield ["item", "rater", "label"]
    for case in (case for item in items for case in item):
        name = "_".join(map(str, (case.item, *(at + 1 for at in case.part))))
        for rater, value in case.experts.items():
            number = 1 + round(value * (len(question.levels) - 1))
            yield [name, to_cell(rater), number if question.is_ordinal else to_cell(question.words_for(value))]


def audited_measures(scope: Scope) -> list[Measure]:
    """Those of the run's audit that these queues have items for."""
    ids = {queue.pk for queue in scope.queues}
    every = measures(scope.run) if scope.run else []
    return [replace(each, queue_ids=tuple(mine)) for each in every if (mine := ids.intersection(each.queue_ids))]


def audit_rows(run: Run, measure: Measure) -> Iterator[list[object]]:
    """Every scored rollout that the audit could draw. The expert's score is only from random, blind labels."""
    yield ["step", "judge", "expert", "probability", "group"]
    sampled: dict[int, tuple[float, float]] = {}
    for seen in labelled(measure.items()):
        each = replace(seen, labels=[label for label in seen.labels if label.blind])
        if each.rollout and (score := each.expert_score()) is not None:
            sampled[each.rollout.pk] = score, each.item.probability or 1
    questions = measure.questions
    stored = run.groups.filter(split=Split.TRAIN, superseded=False).defer("prompt", "prompt_text")
    rollouts = Prefetch("rollouts", Rollout.objects.filter(origin=None).only("group_id", "reward", "terms"))
    for step in list(stored.order_by("step").values_list("step", flat=True).distinct()):
        for group in stored.filter(step=step).prefetch_related("reward_version", rollouts):
            reward = group.scored_by.spec
            term = scores.rubric_term(reward, questions.term) if questions.measure == "criteria" else None
            criteria = term.criteria_for(group.example()) if term and term.aggregation.startswith("variance") else ()
            for rollout in group.rollouts.all():
                judge = scores.judge_score(questions, reward, criteria, rollout.reward, rollout.terms)
                expert, chance = sampled.get(rollout.pk, (None, None))
                if judge is not None:  # The file's population is the stored rollouts, so the chance is among those.
                    yield [step, judge, expert, chance and min(chance / group.kept_probability, 1), group.pk]
