"""An evaluation's figures."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from django.db.models import F, Q, QuerySet

from webapp.evaluating.answers import Answer, Answered
from webapp.evaluating.summarising import summarise
from webapp.evaluating.summary import Summary
from webapp.models import Evaluation, RunState
from webapp.queries.evaluation_answers import answers_of
from workers.purged import purged_positions


def summary_of(evaluation: Evaluation) -> Summary:
    """The stored one once it has ended. Until then it is worked out from the answers so far, which reads them all."""
    return Summary.model_validate(evaluation.summary) if evaluation.is_summarised else fresh_summary(evaluation)


def fresh_summary(evaluation: Evaluation) -> Summary:
    run, asked = evaluation.run, evaluation.settings
    due = evaluation.positions[: run.step * run.spec.prompts_per_step]
    if run.dataset_version.purged:
        purged = purged_positions(run.dataset_version.path(evaluation.settings.split))
        due = [position for position in due if position not in purged]
    reward = run.first_reward_version.spec
    return summarise(_answered(evaluation), due, reward, asked.pass_mark, lead=asked.lead, stopped_early=asked.adaptive)


def unsummarised() -> QuerySet[Evaluation]:
    """Those that have ended, and whose figures are not stored."""
    ended = Evaluation.objects.filter(run__state__in=[RunState.STOPPED, RunState.SUCCEEDED, RunState.FAILED])
    return ended.filter(Q(summarised_attempt=None) | Q(summarised_attempt__lt=F("run__attempt_number")))


def _answered(evaluation: Evaluation) -> Iterator[Answered]:
    examples = evaluation.run.examples(evaluation.settings.split)
    rows = answers_of(evaluation).values_list("group__example_index", *Answer._fields)
    for index, answers in groupby(rows.iterator(chunk_size=500), key=itemgetter(0)):
        yield Answered(index, examples[index], [Answer(*row[1:]) for row in answers])
