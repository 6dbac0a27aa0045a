"""Runs that have evaluated themselves, with the traces that their engine would have written."""

from rewards.types import RewardResult, Score
from tests.support import records
from tests.support.examples import SMALL_RUN
from webapp.actions.attempts import end_attempt
from webapp.actions.runs import launch_run
from webapp.models import Outcome
from workers.events import Evaluated
from workers.metrics import mean
from workers.records import write_trace
from workers.spec import RunSpec
from workers.types import Group, Prompt, Rollout, Turn


def held_out_questions(count, name="Sums"):
    rows = [{"prompt": f"What is {number} + 1?", "answer": str(number + 1)} for number in range(2 * count)]
    return records.make_dataset(rows, name, held_out_percent=50)


def evaluated_run(answers, name="Tuned", dataset=None, reward=None, metrics=lambda step: {}, **settings):
    """`answers` holds, for each step that was evaluated, a reward or a text and its reward for each example."""
    dataset = dataset or held_out_questions(len(answers[0]))
    spec = RunSpec.model_validate({"model": "some/model", **SMALL_RUN, "steps": max(*answers, 1), **settings})
    run = launch_run(spec, dataset, reward or records.make_reward(), name, wake=False)
    attempt = records.claimed(run, device=f"device {run.pk}")
    events = []
    for step in range(max(answers) + 1):
        events += [records.step_done(step, **metrics(step))] if step else []
        events += [_evaluated(run, step, answers[step])] if step in answers else []
    records.report(attempt, *events)
    end_attempt(attempt, Outcome.SUCCEEDED)
    run.refresh_from_db()
    return run


def _evaluated(run, step, answers):
    answers = [given if isinstance(given, tuple) else (f"An answer worth {given}", given) for given in answers]
    examples = run.examples("held_out")
    groups = [Group(Prompt(index, examples[index]), [], [_rollout(*given)]) for index, given in enumerate(answers)]
    run.folder.path.mkdir(parents=True, exist_ok=True)
    write_trace(run.folder.trace_path(step, held_out=True), groups)
    rewards = [reward for _, reward in answers]
    counts = {"examples": len(answers), "unscored": rewards.count(None)}
    return Evaluated(step=step, seconds=1, reward=mean(rewards), terms={}, groups=[], **counts)


def _rollout(text, reward):
    result = RewardResult(reward, {"length": Score(reward, "Because.")}, "length: it broke" if reward is None else None)
    return Rollout([Turn([1], text, True, [0.0])], False, result)
