"""One model's scored answers to some examples: an evaluation's, or those that a run wrote when it evaluated itself.

A page names an evaluation's by its id, and a run's as `run:12@30`.
"""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.models import Evaluation, HeldOutScore, RewardVersion, Run, RunState, Split
from webapp.queries.evaluation_answers import answered_groups, rewards_by_example
from webapp.queries.evaluations import key_to_ask_again
from webapp.queries.overlap import training_overlap
from workers.methods.objectives.assess import Assess
from workers.records import read_trace

_KEY = re.compile(r"([0-9]{1,9})|run:([0-9]{1,9})@([0-9]{1,9})")
_GROUPS_A_QUERY = 500

Rewards = Mapping[int, Sequence[float | None]]


@dataclass(frozen=True)
class Answered:
    """One example's answers. Each has the `text`, `turns`, `reward`, `terms`, `error` and `truncated` of a rollout."""

    index: int
    prompt: list[dict[str, Any]]
    reference: str | None
    answers: list[dict[str, Any]]


class AnswerSet(ABC):
    run: Run
    step: int | None  # None for an evaluation.
    key: str
    label: str
    model_key: str  # What answered, as `candidate_for_page` takes it.
    reward_version: RewardVersion
    asked: Assess

    @abstractmethod
    def rewards(self) -> Rewards:
        """By the example's position in its split."""

    @abstractmethod
    def answered(self, indices: Collection[int]) -> Iterator[Answered]: ...

    @property
    def url(self) -> str:
        if self.step is None:
            return self.run.evaluation.get_absolute_url()
        return f"{self.run.get_absolute_url()}?step={self.step}&split={Split.HELD_OUT}"

    @property
    def numbered_label(self) -> str:
        return f"{self.label} ({'evaluation' if self.step is None else 'run'} {self.run.pk})"

    @property
    @abstractmethod
    def trained_on(self) -> int:
        """How many of its prompts are known to be in its model's training data."""

    @property
    def is_whole(self) -> bool:
        return self.step is not None or self.run.state == RunState.SUCCEEDED

    @property
    def examples_path(self) -> Path:
        return self.run.dataset_version.path(self.asked.split)

    @property
    def sampling(self) -> dict[str, Any]:
        """The settings that change an answer or its score, whatever the model."""
        spec = self.run.spec
        return {
            "temperature": f"{self.asked.temperature:g}",
            "answers per example": self.asked.samples,
            "lead to stop at": f"{self.asked.lead:g}" if self.asked.adaptive else "none",
            "max new tokens": spec.max_new_tokens,
            "thinking": spec.thinking,
            "environment": spec.environment.title,
            "hidden columns": ", ".join(sorted(spec.hidden_columns)) or "none",
        }


class EvaluationAnswers(AnswerSet):
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self.run, self.step, self.asked = evaluation.run, None, evaluation.settings
        self.key, self.label = str(evaluation.pk), evaluation.candidate
        self.reward_version = evaluation.run.first_reward_version
        self.model_key = key_to_ask_again(evaluation)

    @property
    def trained_on(self) -> int:
        return training_overlap(self._evaluation).count

    def rewards(self) -> Rewards:
        return rewards_by_example(self._evaluation)

    def answered(self, indices: Collection[int]) -> Iterator[Answered]:
        wanted = sorted(indices)
        for start in range(0, len(wanted), _GROUPS_A_QUERY):
            groups = answered_groups(self._evaluation).filter(example_index__in=wanted[start : start + _GROUPS_A_QUERY])
            for group in groups.prefetch_related("rollouts"):
                answers = [vars(rollout) for rollout in group.rollouts.all()]
                yield Answered(group.example_index, group.prompt, group.reference, answers)


class HeldOutAnswers(AnswerSet):
    def __init__(self, score: HeldOutScore, trace: Path) -> None:
        self._trace = trace
        self.run, self.step, self.asked = score.run, score.step, Assess(limit=score.run.spec.eval_limit)
        self.key = self.model_key = f"run:{score.run_id}@{score.step}"
        self.label = held_out_label(score.run, score.step)
        self.reward_version = score.scored_by

    @property
    def trained_on(self) -> int:
        """As the dataset's import counted them."""
        return self.run.dataset_version.statistics.get(Split.HELD_OUT, {}).get("overlap", 0) if self.step else 0

    def rewards(self) -> Rewards:
        status = self._trace.stat()
        return _traced_rewards(self._trace, status.st_mtime_ns, status.st_size)

    def answered(self, indices: Collection[int]) -> Iterator[Answered]:
        left = set(indices)
        for group in _traced(self._trace):
            if not left:
                return
            if (index := group["example_index"]) in left:
                left.remove(index)
                answers = [
                    rollout | {"terms": [{"name": name, **score} for name, score in rollout["terms"].items()]}
                    for rollout in group["rollouts"]
                ]
                yield Answered(index, group["prompt"], group["reference"], answers)


def held_out_label(run: Run, step: int) -> str:
    return f"{run.name} at step {step:,}" if step else f"{run.model_name}, before training"


def held_out_answers(run: Run, step: int | None = None) -> HeldOutAnswers | None:
    """With no step, the latest. None if it wrote none then, or its folder no longer has them."""
    scores = run.held_out_scores.all() if run.answers_held_out else run.held_out_scores.none()
    score = (scores if step is None else scores.filter(step=step)).last()
    trace = _trace_of(run, score.step) if score else None
    return HeldOutAnswers(score, trace) if score and trace else None


def answer_set(key: str) -> AnswerSet:
    found = _KEY.fullmatch(key.strip())
    if found is None:
        raise Refusal(f"“{key[:60]}” names no answers. Give an evaluation's number, or a run's step as run:12@30.")
    if found[1]:
        if evaluation := Evaluation.objects.filter(pk=int(found[1])).first():
            return EvaluationAnswers(evaluation)
        raise Refusal(f"There is no evaluation {found[1]}.")
    run = Run.objects.filter(pk=found[2]).first()
    if run is None:
        raise Refusal(f"There is no run {found[2]}.")
    if answers := held_out_answers(run, int(found[3])):
        return answers
    raise Refusal(f"“{run.name}” has no held-out answers from step {int(found[3]):,}.")


def _trace_of(run: Run, step: int) -> Path | None:
    """A fork has its parent's scores up to where it began, but the answers stay with the parent."""
    path = artefacts.fetch(run.folder.trace_path(step, held_out=True))
    if path.is_file():
        return path
    return _trace_of(run.parent, step) if run.parent and step <= (run.forked_at_step or 0) else None


def _traced(path: Path) -> Iterator[dict[str, Any]]:
    try:
        yield from read_trace(path)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise Refusal(f"The held-out answers in the run's trace/{path.name} cannot be read: {error}") from None


@lru_cache(maxsize=32)
def _traced_rewards(path: Path, *_version: int) -> Rewards:
    """A step that is done again writes its trace again, so the file's time and size are part of the key."""
    return {group["example_index"]: [each["reward"] for each in group["rollouts"]] for group in _traced(path)}
