"""Trains a run or a pipeline from its file, here and now, through the same queue, lease and supervisor as a worker."""

import argparse
import json
from pathlib import Path

from jobs.cli.interrupts import Interrupts
from jobs.cli.startup import say, set_up, using_database
from jobs.idle_transactions import end_idle_transactions
from rewards.refusals import Refusal
from rewards.settings_files import parse_toml, read_toml
from workers.staging.file import is_pipeline


def run(arguments: argparse.Namespace) -> int:
    set_up()
    end_idle_transactions()
    with using_database():
        return _train(arguments)


def _train(arguments: argparse.Namespace) -> int:
    scripted_oracle = getattr(arguments, "scripted_oracle", False)
    priority = getattr(arguments, "priority", 0)
    if is_pipeline(parse_toml(read_toml(arguments.run_file), arguments.run_file.name)):
        from jobs.cli.train_pipeline import train_pipeline

        if priority:
            raise Refusal("--priority is for a single run. This file is a pipeline.")
        return train_pipeline(arguments.run_file, scripted_oracle=scripted_oracle)
    if scripted_oracle:
        raise Refusal("--scripted-oracle is for a pipeline whose stages ask experts. This file is a single run.")
    return _train_run(arguments.run_file, priority)


def _train_run(path: Path, priority: int = 0) -> int:
    from jobs.cli.evaluation_result import evaluation_result
    from jobs.cli.foreground import train_in_foreground
    from webapp.actions.evaluations import with_what_was_hidden
    from webapp.actions.run_files import import_from_disk
    from webapp.actions.runs import launch_run
    from webapp.models import Evaluation, RunState
    from webapp.queries.runs import run_result

    file, dataset, reward = import_from_disk(path)
    spec = with_what_was_hidden(file.spec, dataset, reward)
    interrupts = Interrupts()
    launched = launch_run(spec, dataset, reward, file.inputs.name or "", wake=False, priority=priority)
    say(f"Run {launched.pk}: {dataset.train_count:,} training and {dataset.held_out_count:,} held-out examples.")
    for warning in dataset.warnings:
        say(f"Warning: {warning}")
    train_in_foreground(launched, interrupts)

    result = run_result(launched)
    for name, step in (("eval_before", 0), ("eval_after", launched.step)):
        if file.spec.hidden_reference and result[name]:
            result[name]["hidden_accuracy"] = launched.held_out_scores.get(step=step).hidden_accuracy
    evaluation = Evaluation.objects.filter(pk=launched.pk).first()
    if evaluation:
        result |= {"checkpoint": None, **evaluation_result(evaluation)}
    print(json.dumps(result), flush=True)
    if launched.state == RunState.WAITING:
        say(f"Paused for experts at step {launched.step}. {launched.reason}")
        say(f"To go on, start `gradeloop up` and open run {launched.pk}: read its audit, mend its reward, and resume.")
        return 0
    if launched.state == RunState.FAILED:
        log = launched.folder.log_path(launched.attempt_number)
        raise Refusal(f"{launched.reason} {launched.advice}\nThe log is {log}")
    if launched.state != RunState.SUCCEEDED:
        stopped = f"Stopped at step {launched.step}. {launched.reason}".strip()
        raise Refusal(f"{stopped} To go on, start `gradeloop up` and resume run {launched.pk}.")
    if evaluation:
        say(f"To read the answers, start `gradeloop up` and open evaluation {evaluation.pk}.")
    elif launched.objective.trains:
        from webapp.artefacts.named_models import fetch_model

        say(f"The trained weights are in {fetch_model(str(launched.folder.output_path()))}")
    return 0
