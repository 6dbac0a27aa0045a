"""Which checkpoints are kept, and which may be deleted by hand."""

import threading

import pytest

from rewards.refusals import Refusal
from tests.support import folders, records
from tests.support.examples import example, reward
from tests.support.exports import save_checkpoints
from tests.support.objectives import finished_run, queued_run
from webapp.actions.checkpoints import delete_checkpoint, hold_foundations, set_pinned
from webapp.actions.exports import cancel_delivery, delete_export, start_export
from webapp.models import Run, RunState
from webapp.queries.checkpoints import kept_checkpoints
from workers import evaluation
from workers.commands import Stop, SwitchReward
from workers.engine.course import _measure_of
from workers.engine.offline_trainer import OfflineTrainer
from workers.events import BestChanged, CheckpointSaved, Evaluated, StepDone
from workers.folder import CheckpointState, RunFolder

WORKED = [example(f"Question {number}", "a", completion="An answer") for number in range(4)]
BRIEFLY = {"eval_every": 1, "checkpoints_kept": 1, "max_new_tokens": 1, "prompts_per_step": 1, "held_out": WORKED[:1]}


def script_scores(monkeypatch, scores, after=None):
    """The held-out score at each step from 0, and what happens once some steps are scored."""

    def evaluate(_pipeline, _examples, _policy, context, *_):
        (after or {}).get(context.step, lambda: None)()
        score = scores[context.step]
        return Evaluated(step=context.step, seconds=1, examples=1, unscored=0, reward=score, terms={}, groups=[])

    monkeypatch.setattr(evaluation, "evaluate", evaluate)


@pytest.mark.parametrize(("keep_best", "kept", "saved"), [(True, [3, 6], [1, 2, 3, 4, 6]), (False, [6], [2, 4, 6])])
def test_the_best_step_is_saved_when_none_was_due_and_outlasts_a_resume(
    tiny_model, tmp_path, monkeypatch, keep_best, kept, saved
):
    folder = folders.prepare(tmp_path, tiny_model, steps=6, checkpoint_every=2, keep_best=keep_best, **BRIEFLY)
    stop = {4: lambda: folder.commands().append(Stop(attempt=1))}
    script_scores(monkeypatch, [0.9, -0.2, None, 0.7, 0.5, 0.6, 0.1], stop)
    assert [folders.attempt(folder).outcome for _ in range(2)] == ["stopped", "succeeded"]
    assert (folder.checkpoint_steps(), folder.best_steps()) == (kept, kept[:-1])
    reported = [event for number in (1, 2) for event in folders.events(folder, CheckpointSaved, number)]
    assert sorted({event.step for event in reported}) == saved
    assert (reported[-1].kept_steps, reported[-1].best_steps) == (kept, kept[:-1])


def test_each_reward_has_its_own_best_and_one_that_is_beaten_at_the_end_goes(tiny_model, tmp_path, monkeypatch):
    folder = folders.prepare(tmp_path, tiny_model, steps=4, checkpoint_every=1, **BRIEFLY)
    folder.write_reward(1, reward({"kind": "regex", "pattern": "a"}))
    script_scores(monkeypatch, [0, 0.9, 0.8, 0.1, 0.2], {2: lambda: folder.commands().append(SwitchReward(switch=1))})
    assert folders.attempt(folder).outcome == "succeeded"
    assert folders.events(folder, CheckpointSaved)[-1].kept_steps == [1, 3, 4]
    assert folders.events(folder, BestChanged)[-1] == BestChanged(kept_steps=[1, 4], best_steps=[1, 4])
    assert folder.checkpoint_steps() == [1, 4]


def test_a_judges_budget_and_address_do_not_part_its_scores_but_its_model_does():
    def measure(**judge):
        judge = {"name": "Team", "model": "small", "url": "http://one.invalid/v1"} | judge
        return _measure_of(reward({"kind": "judge_score", "instructions": "Is it clear?", "judge": judge}))

    assert measure() == measure(token_budget=9000, url="http://other.invalid/v1") != measure(model="large")


@pytest.mark.django_db
def test_a_run_from_before_there_was_a_best_goes_on_without_one():
    run = records.make_run()
    assert run.spec.keep_best
    del run.definition["keep_best"]
    run.save()
    assert not Run.objects.get().spec.keep_best


def test_with_no_reward_the_lowest_held_out_loss_is_best(tiny_model, tmp_path, monkeypatch):
    settings = {"recipe": "sft", "objective": {"epochs": 0}, "steps": 4, "examples": WORKED}
    folder = folders.prepare(tmp_path, tiny_model, **settings, **BRIEFLY)
    job = folder.job().model_copy(update={"reward": None})
    folder.prepare(job, tmp_path / "source", tmp_path / "source-held-out")
    losses = iter([2.0, 1.0, 3.0, 1.5])
    monkeypatch.setattr(OfflineTrainer, "assess", lambda *_: {"loss": next(losses)})
    assert folders.attempt(folder).outcome == "succeeded"
    assert [event.metrics["held_out_loss"] for event in folders.events(folder, StepDone)] == [2, 1, 3, 1.5]
    assert folder.checkpoint_steps() == [2, 4]


def test_an_engine_holds_the_checkpoint_that_it_trains_on_and_lets_go_of_one_that_it_samples(tiny_model, tmp_path):
    first = folders.train(tmp_path / "first", tiny_model, steps=3, checkpoint_every=1, max_new_tokens=1)
    folders.train(tmp_path / "trained", first.checkpoint_path(1), steps=1, max_new_tokens=1)
    folders.train(tmp_path / "sampled", first.checkpoint_path(2), steps=1, objective={"kind": "sample"})
    first.prune(keep=1)
    assert first.checkpoint_steps() == [1, 3]


def test_a_pin_made_while_a_checkpoint_is_being_pruned_is_refused(tmp_path, monkeypatch):
    folder, set_aside, outcomes = RunFolder(tmp_path), RunFolder._set_aside, []
    pinning = threading.Thread(target=lambda: outcomes.append(folder.spare(1, folder.pin_path(1))))

    def pinned_at_the_worst_moment(*arguments):
        pinning.start()
        pinning.join(0.1)  # Without the lock, it would be done by now.
        set_aside(*arguments)

    monkeypatch.setattr(RunFolder, "_set_aside", pinned_at_the_worst_moment)
    for step in (1, 2):
        (tmp_path / "written").mkdir()
        folder.publish_checkpoint(tmp_path / "written", CheckpointState(step=step), keep=1)
    pinning.join()
    assert (outcomes, folder.checkpoint_steps(), folder.pin_path(1).exists()) == ([False], [2], False)


@pytest.fixture
def attempt(db):
    return records.claimed(records.make_run(name="First", steps=20, checkpoints_kept=2))


def reasons(run):
    return {kept.step: kept.reasons for kept in kept_checkpoints(run)}


def launched_on(run, step, kind="sft"):
    later = queued_run(kind, model=run.folder.checkpoint_path(step))
    hold_foundations(later)
    return later


def test_what_is_pinned_exported_or_stood_on_is_not_pruned(attempt):
    set_pinned(save_checkpoints(attempt, 1), 1, pinned=True)
    export = start_export(save_checkpoints(attempt, 2), 2, "adapter", None)
    launched_on(save_checkpoints(attempt, 3), 3)
    hold_foundations(
        queued_run("distillation", objective={"teacher": str(save_checkpoints(attempt, 4).folder.checkpoint_path(4))})
    )
    run = save_checkpoints(attempt, 5, 6, 7)
    records.report(attempt, BestChanged(kept_steps=run.folder.checkpoint_steps(), best_steps=[6]))
    expected = {
        1: ["Pinned"],
        2: ["Being exported"],
        3: ["In use"],
        4: ["In use"],
        6: ["Recent", "Best"],
        7: ["Latest"],
    }
    assert reasons(run) == expected

    set_pinned(run, 1, pinned=False)
    delete_export(export)
    assert save_checkpoints(attempt, 8).folder.checkpoint_steps() == [3, 4, 7, 8]
    with pytest.raises(Refusal, match="no checkpoint at step 1"):
        set_pinned(run, 1, pinned=True)
    with pytest.raises(Refusal, match="has been deleted"):  # Between the launch's checks and its hold.
        hold_foundations(Run(definition=run.definition | {"model": str(run.folder.checkpoint_path(1))}))


def test_a_checkpoint_is_deleted_by_hand_only_once_nothing_needs_it(attempt):
    run = save_checkpoints(attempt, 1, 2)

    def assert_refused(step, reason):
        with pytest.raises(Refusal, match=reason):
            delete_checkpoint(run, step)
        assert run.folder.checkpoint_steps() == [1, 2]

    assert_refused(2, "The run resumes from it")
    assert_refused(9, "no checkpoint at step 9")
    set_pinned(run, 1, pinned=True)
    export, sampling, training = (
        start_export(run, 1, "merged", None),
        launched_on(run, 1, "sample"),
        launched_on(run, 1),
    )
    assert_refused(1, "“The sample run” .* has yet to finish with it")
    Run.objects.filter(pk=sampling.pk).update(state=RunState.SUCCEEDED)
    assert_refused(1, "“The sft run” .* stands on it")
    Run.objects.filter(pk=training.pk).update(state=RunState.SUCCEEDED)
    training.checkpoints.create(step=2, size_bytes=1)
    assert_refused(1, "“The sft run” .* stands on it")
    training.checkpoints.all().delete()
    assert_refused(1, "It is being exported")
    cancel_delivery(export)
    assert_refused(1, "It is pinned")
    set_pinned(run, 1, pinned=False)
    Run.objects.filter(pk=run.pk).update(state=RunState.SUCCEEDED)
    assert_refused(2, "only after the others")

    for step in (1, 2):
        delete_checkpoint(run, step)
    assert not run.checkpoints.exists()
    assert not list(run.folder.path.rglob("weights"))
    assert run.output_path is None


@pytest.mark.django_db
def test_a_finished_reward_model_is_not_deleted():
    with pytest.raises(Refusal, match="rewards may use"):
        delete_checkpoint(finished_run("reward_model"), 2)
