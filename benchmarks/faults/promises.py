"""What must hold after any faults. Each raises an AssertionError that says what does not."""

import json
import subprocess
import sys
from itertools import pairwise
from typing import Any

from benchmarks.faults.installation import PATIENCE_SECONDS, SETTINGS, Installation
from benchmarks.faults.live_run import LiveRun, engines_in
from benchmarks.processes import wait_for
from workers.events import StepDone
from workers.folder import RunFolder
from workers.launching import engine_environment

_PLAIN_REFUSALS = {503: "database is not answering", 507: "disk is full"}


def no_label_is_lost(run: LiveRun) -> None:
    acknowledged = run.labels
    rows = run.installation.database.rows("SELECT submission, definition, supersedes_id FROM webapp_label")
    stored = {str(key).replace("-", ""): _parsed(definition)["correct"] for key, definition, _ in rows}
    lost = acknowledged.items() - stored.items()
    assert not lost, f"Labels were lost: {lost}"
    assert not [row for row in rows if row[2]], "A label that was sent again was stored twice."
    for labeller in run.labellers:
        assert labeller.is_alive()
        for status, text in labeller.refusals.copy():
            assert _PLAIN_REFUSALS.get(status, "\0") in text, f"An expert was answered {status}: {text}"


def it_never_ran_twice(run: LiveRun) -> None:
    assert run.engine_count.most_at_once == 1, f"{run.engine_count.most_at_once} engines ran at once."
    spans = zip(run.column("started_at", "attempt"), run.column("ended_at", "attempt"), strict=True)
    assert all(str(ended) <= str(began) for (_, ended), (began, _) in pairwise(spans)), "Two attempts overlap."


def every_step_counts_once(run: LiveRun) -> None:
    steps = list(range(1, run.now.step + 1))
    assert run.column("step", "stepmetrics") == steps, "A step's figures are missing or doubled."
    groups = run.column("step", "group", where="split = 'train' AND NOT superseded")
    assert groups == sorted(steps * int(SETTINGS["prompts_per_step"])), "A step's rollouts are missing or doubled."
    scored = sorted(run.column("step", "heldoutscore"))
    due = list(range(0, len(steps), int(SETTINGS["eval_every"])))
    assert scored in (due, [*due, len(steps)]), f"The held-out scores are of steps {scored}."
    assert sorted(run.column("step", "checkpoint")) == run.folder.checkpoint_steps(), "Its checkpoints are mislisted."


def the_page_has_caught_up(run: LiveRun) -> None:
    page = run.page
    assert page
    run.until(lambda: vars(page.charts) == vars(page.loaded_afresh()))
    assert page.charts.step == run.now.step == max(page.charts.rewards)


def it_is_as_if_never_interrupted(run: LiveRun) -> None:
    """Against the engine run by hand, on the same settings and examples, for as many steps."""
    steps, job = run.now.step, run.folder.job()
    whole = RunFolder(run.installation.folder / f"uninterrupted-{run.id}")
    spec = job.spec.model_copy(update={"steps": steps, "checkpoint_every": steps})
    whole.prepare(job.model_copy(update={"spec": spec}), run.folder.train_path, run.folder.held_out_path)
    judge = run.installation.judge.server
    pace, judge.seconds_a_call = judge.seconds_a_call, 0
    command = [sys.executable, "-P", "-m", "workers.engine", str(whole.path)]
    environment = engine_environment(None) | run.installation.environment
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    judge.seconds_a_call = pace
    assert ended.returncode == 0, ended.stderr

    expected = [event.metrics for _, event in whole.events(1).read() if isinstance(event, StepDone)]
    assert any(metrics["grad_norm"] for metrics in expected), "Nothing was learnt, so the weights show nothing."
    stored = [_parsed(values).get("reward") for values in run.column("values", "stepmetrics")]
    assert stored == [metrics["reward"] for metrics in expected], "The steps' rewards differ."
    ours, theirs = (each.checkpoint_path(steps) / "adapter_model.safetensors" for each in (run.folder, whole))
    assert ours.read_bytes() == theirs.read_bytes(), "The weights differ."


def nothing_is_held(run: LiveRun) -> None:
    run.until(lambda: not engines_in(run.folder.path))
    assert not run.installation.database.rows("SELECT * FROM webapp_devicelease"), "A device is still leased."


def no_process_is_left(installation: Installation) -> None:
    """It asks only those that it started itself to end, as a process manager would."""
    for started in installation.started:
        started.process.terminate()
    for started in installation.started:
        started.process.wait(PATIENCE_SECONDS)
    wait_for(lambda: not installation.processes(), 60, 0.3)


def check_run(run: LiveRun) -> None:
    """Once it has stopped or succeeded."""
    for promise in (no_label_is_lost, it_never_ran_twice, every_step_counts_once, nothing_is_held):
        promise(run)
    if run.page:
        the_page_has_caught_up(run)
    run.close()
    it_is_as_if_never_interrupted(run)


def _parsed(stored: Any) -> dict[str, Any]:
    return json.loads(stored) if isinstance(stored, str) else stored
