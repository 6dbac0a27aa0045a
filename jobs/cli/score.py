"""Scores a file of completions, and prints a JSON line for each of its rows."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from jobs.cli.completions import COMPLETION, Row, require_columns, rows_in
from jobs.cli.reading_options import read_options
from jobs.cli.startup import say
from rewards.combining import combiner
from rewards.component import Component
from rewards.context import StepContext
from rewards.judges.addresses import addressed
from rewards.judges.ledger import Ledger
from rewards.readiness import require_ready
from rewards.reward_files import read_reward
from rewards.scoring import score_term
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup, RewardResult, Score
from webapp.importers.opening import Reading
from webapp.importers.table import Source

_BATCH_ROWS = 256
_LARGEST_GROUP = 1024


def run(arguments: argparse.Namespace) -> int:
    reward = read_reward(arguments.reward).with_judges(
        lambda judge: addressed(judge, arguments.judge_url, arguments.judge_key_env)
    )
    require_ready(reward)
    reading = Reading(Source.at(arguments.file), read_options(arguments, keep=(COMPLETION,)))
    for note in reading.notes:
        say(note)
    require_columns(reading, reward, arguments.file.name)
    context = StepContext()
    rows = unscored = 0
    try:
        for batch in _batches(rows_in(reading)):
            for result in _results(reward, batch, context):
                print(json.dumps(_line(result, explain=arguments.explain)))
                rows, unscored = rows + 1, unscored + (result.value is None)
            sys.stdout.flush()
    finally:
        _say_usage(context.ledger)
    if unscored:
        say(f"Unscored: {unscored:,} of {rows:,} rows. Each one's “error” says why.")
    return 0


def _batches(rows: Iterable[Row | str]) -> Iterator[list[Row | str]]:
    """A batch ends between two groups."""
    batch: list[Row | str] = []
    question, group_size = None, 0
    for row in rows:
        if isinstance(row, Row) and _question(row) != question:
            question, group_size = _question(row), 0
        if len(batch) >= _BATCH_ROWS and group_size % _LARGEST_GROUP == 0:
            yield batch
            batch = []
        batch.append(row)
        group_size += 1
    yield batch


def _question(row: Row) -> object:
    return row.example.prompt, row.example.reference, row.example.rubric


def _results(reward: RewardSpec, batch: list[Row | str], context: StepContext) -> Iterator[RewardResult]:
    rows = [row for row in batch if isinstance(row, Row)]
    scored: dict[str, list[Score]] = {}
    for term in reward.terms:
        scored[term.name] = _scores(term, rows, scored, context)
    by_term = {name: iter(scores) for name, scores in scored.items()}
    combine = combiner(reward)
    for row in batch:
        if isinstance(row, Row):
            yield combine({name: next(scores) for name, scores in by_term.items()})
        else:
            yield RewardResult(None, dict.fromkeys(by_term, Score.unscored(row)), row)


def _scores(term: Component, rows: list[Row], earlier: dict[str, list[Score]], context: StepContext) -> list[Score]:
    """Rows that answer one question may differ in other columns, such as an id. A comparison between them must
    overlook those, while any other term must see each row's own.
    """
    reads_completion = COMPLETION in term.needs().columns

    def shared(row: Row) -> object:
        if term.compares_completions:
            return _question(row), term.applies_to(row.example)
        if reads_completion:
            return row.example
        return _question(row), {name: cell for name, cell in row.example.fields.items() if name.lower() != COMPLETION}

    read = {name: iter(earlier[name]) for name in term.reads()}
    groups = [
        CompletionGroup(
            run[0].example,
            [row.completion for row in run],
            {name: list(islice(scores, len(run))) for name, scores in read.items()},
        )
        for run in (list(run) for _, run in groupby(rows, shared))
    ]
    return [score for group in score_term(term, groups, context) for score in group]


def _line(result: RewardResult, *, explain: bool) -> dict[str, Any]:
    terms = {name: score.value for name, score in result.terms.items()}
    line = {"reward": result.value, "terms": terms, "error": result.error}
    if not explain:
        return line
    details = {name: dataclasses.asdict(score) for name, score in result.terms.items()}
    return line | {"details": details, "failed_gates": result.failed_gates}


def _say_usage(ledger: Ledger) -> None:
    used = ledger.total()
    if used.calls or used.cached or used.failures:
        say(
            f"Judge calls: {used.calls:,}; cached: {used.cached:,}; failed: {used.failures:,}. "
            f"Tokens: {used.input_tokens:,} in, {used.output_tokens:,} out. Cost: {used.cost:,.6g}."
        )
    if ledger.spent_budget:
        say(ledger.spent_budget)
