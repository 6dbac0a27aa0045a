"""Evaluations, as their engine would have reported them."""

from tests.support import records
from webapp.actions.attempts import end_attempt
from webapp.actions.evaluations import launch_evaluation
from webapp.candidates import candidate_at
from webapp.models import Evaluation, Outcome
from workers.events import RolloutRecord


def questions(count, name="Questions", **columns):
    """All are training examples. A column is a function of the example's position."""
    rows = [
        {"prompt": f"What is {number} + 1?", "answer": str(number + 1)}
        | {column: value(number) for column, value in columns.items()}
        for number in range(count)
    ]
    return records.make_dataset(rows, name, held_out_percent=0)


def finished_evaluation(answers, candidate=None, dataset=None, reward=None, **settings):
    """For each example in turn, `answers` holds a list of rewards or of rollout records."""
    dataset = dataset or questions(len(answers))
    chosen = {"split": "train", "samples": len(answers[0]), "prompts_per_step": 65_536}
    chosen |= {"temperature": float(len(answers[0]) > 1)} | settings
    evaluation = launch_evaluation(
        candidate or candidate_at("some/model"), dataset, reward or records.make_reward(), wake=False, **chosen
    )
    examples = evaluation.run.examples(chosen["split"])
    groups = [
        records.group_record(
            *map(_rollout, given), prompt=examples[index].prompt[-1].content, reference=examples[index].reference
        ).model_copy(update={"example_index": index, "kept_probability": 1.0})
        for index, given in enumerate(answers)
    ]
    attempt = records.claimed(evaluation.run, device=f"device {evaluation.pk}")
    records.report(attempt, records.step_done(1, *groups))
    end_attempt(attempt, Outcome.SUCCEEDED)
    return Evaluation.objects.get(pk=evaluation.pk)


def _rollout(given):
    return given if isinstance(given, RolloutRecord) else records.rollout_record(f"An answer worth {given}", given)
