"""A stage's bench in a worker: its model work becomes a run, and its questions become a queue."""

import hashlib
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal

from jobs.progress import Progress
from jobs.stages.inputs import Inputs, SourceRows
from jobs.stages.scoring import score_by
from rewards.refusals import Refusal
from rewards.types import Example
from webapp import artefacts
from webapp.actions.datasets import store_examples
from webapp.actions.stage_work import open_stage_queue, start_stage_run, wait_for_experts
from webapp.models import DatasetVersion, Errand, Queue, RewardVersion, Run, Split, Stage
from webapp.queries.judgements import judgement_of
from webapp.queries.labelled import labelled
from webapp.queries.labelled_examples import labelled_examples
from webapp.queries.rounds import items_answered_by
from workers.examples import ExampleFile
from workers.judgements import Asking, Judgement, Question
from workers.methods.objectives.frozen import Embed, Evaluate, Sample
from workers.methods.stages.bench import NotYet, Sampled, Vectors
from workers.methods.stages.train import Train
from workers.records import read_trace
from workers.rows import prompt_key
from workers.spec import RunSpec

_EMBEDDED_A_STEP = 256
_BATCHES_A_STEP = 2
_ROWS_A_REPORT = 200


class WorkerBench:
    def __init__(self, stage: Stage, errand: Errand, progress: Progress) -> None:
        self.inputs = Inputs(stage)
        self.facts: dict[str, Any] = {}
        self._stage, self._errand, self._progress = stage, errand, progress
        self._spec = stage.pipeline.spec
        self._seed = self._spec.seed_at(stage.round, stage.position)
        self.random = random.Random(self._seed)
        self._queues_read = [stage.queue] if stage.queue else []

    def rows(self) -> Sequence[Example]:
        return SourceRows(self.inputs.datasets())

    def earlier_rows(self) -> Sequence[Example]:
        earlier = self.inputs.earlier_datasets()
        return SourceRows(earlier[-1:] if getattr(self._stage.method, "accumulate", False) else earlier)

    def sample(
        self, prompts: Sequence[Example], sampling: Sample, *, scored: bool, max_new_tokens: int = 0
    ) -> list[list[Sampled]]:
        if not prompts:
            return []
        base = self._spec.base_run
        size = max(_BATCHES_A_STEP * base.sampling_batch // sampling.samples, 1)
        spec = self._frozen(sampling, prompts_per_step=size, max_new_tokens=max_new_tokens or base.max_new_tokens)
        run = self._run_on(prompts, spec, self.inputs.reward() if scored else None)
        artefacts.fetch(run.folder.trace_path(1).parent)
        groups: list[list[Sampled]] = [[] for _ in prompts]
        for step in range(1, run.spec.steps + 1):
            for group in read_trace(run.folder.trace_path(step)):
                replies = (Sampled(each["text"], each["truncated"], each["reward"]) for each in group["rollouts"])
                groups[group["example_index"]] = list(replies)
        return groups

    def embed(self, examples: Sequence[Example], embedding: Embed, model: str = "") -> Vectors:
        import numpy as np  # Only here, as a worker should start quickly.

        if not examples:
            return []
        spec = self._frozen(embedding, prompts_per_step=_EMBEDDED_A_STEP, model=self.inputs.model(model or None))
        run = self._run_on(examples, spec, None)
        artefacts.fetch(run.folder.vectors_path(1).parent)
        return list(np.concatenate([np.load(run.folder.vectors_path(at + 1)) for at in range(run.spec.steps)]))

    def train(self) -> None:
        method = self._stage.method
        assert isinstance(method, Train)
        if self._stage.run:
            self._note_training(self._stage.run)
            return
        spec = method.with_models(self.inputs.model).run_spec(
            self.inputs.model(), self._spec.shared | {"seed": self._seed}
        )
        first, *others = self.inputs.datasets()
        dataset = self.store(self.rows()) if others or self._must_be_copied(first) else first
        if dataset is None:
            raise Refusal("Every prompt that it would train on is among the pipeline's held-out examples.")
        scores_held_out = spec.evaluate and dataset.held_out_count and spec.objective.makes == "model"
        reward = self.inputs.reward() if spec.objective.needs_reward or scores_held_out else None
        self._start(spec, dataset, reward)

    def evaluate(self) -> Run:
        pipeline = self._stage.pipeline
        return self._stage.run or self._start(
            self._frozen(Evaluate()), pipeline.dataset_version, pipeline.reward_version
        )

    def ask(self, questions: Sequence[Question], asking: Asking) -> list[Judgement | None]:
        queue, keys = self._stage.queue, list(map(_key, questions))
        if queue is None and questions:
            open_stage_queue(self._stage, self._errand, dict(zip(keys, questions, strict=True)), asking)
            raise NotYet
        if queue and not self._stage.released:
            wait_for_experts(self._stage, self._errand)
            raise NotYet
        answered = (
            {each.item.pk: judgement_of(each) for each in labelled(queue.items.all()) if each.deciding} if queue else {}
        )
        return [answered.get(self._stage.asked.get(key)) for key in keys]

    def asked_before(self) -> set[str]:
        """As of the stage's start, or a late label would change its questions while experts answer them.

        A stage that makes data used its labels as it ended, so a prompt that was answered after that is still open.
        """
        keys: set[str] = set()
        for turn in self.inputs.turns(self._stage.name):
            used_at = turn.ended_at if turn.method and turn.method.makes == "data" else None
            items = items_answered_by(used_at or self._stage.started_at, [turn.queue] if turn.queue else [])
            keys.update(prompt_key(Example(prompt=prompt)) for prompt in items.values_list("prompt", flat=True))
        return keys

    def labelled_rows(self, form: Literal["pairs", "demonstrations"], queues: Sequence[int]) -> list[Example]:
        wired = [queue for name in self.inputs.names("labels") for queue in self.inputs.queues(name)]
        self._queues_read = list(Queue.objects.filter(pk__in=queues)) if queues else wired
        return list(labelled_examples(self._queues_read, form))

    def baseline(self, column: str) -> dict[str, float]:
        first = next(iter(self.inputs.scores()), None)
        return score_by(first.run, column) if first and first.run and first.round == 0 else {}

    def note(self, label: str, value: int | float | str) -> None:
        self.facts[label] = value

    def store(self, rows: Iterable[Example], also_from: Sequence[DatasetVersion] = ()) -> DatasetVersion | None:
        """With the pipeline's held-out examples, and no row that asks one of them. None if no row is left."""
        held_out = ExampleFile(self._stage.pipeline.dataset_version.path(Split.HELD_OUT))
        kept = self._not_held_out(rows, set(map(prompt_key, held_out)))
        if (first := next(kept, None)) is None:
            return None
        placed = chain(((row, False) for row in chain([first], kept)), ((example, True) for example in held_out))
        return self._stored(placed, also_from)

    def _must_be_copied(self, version: DatasetVersion) -> bool:
        """One that was given beside the main dataset may ask what that holds out."""
        main = self._stage.pipeline.dataset_version
        if version == main or version.dataset.pipeline_id == self._stage.pipeline_id:
            return False
        held_out = set(map(prompt_key, ExampleFile(main.path(Split.HELD_OUT))))
        return bool(held_out) and any(prompt_key(row) in held_out for row in ExampleFile(version.path(Split.TRAIN)))

    def _not_held_out(self, rows: Iterable[Example], held_out: set[str]) -> Iterator[Example]:
        dropped = 0
        for count, row in enumerate(rows):
            if count % _ROWS_A_REPORT == 0:
                self._progress.report(f"Writing rows: {count:,} so far" if count else "Writing rows")
            if prompt_key(row) in held_out:
                self.note("Dropped as held out", dropped := dropped + 1)
            else:
                yield row

    def _stored(
        self, placed: Iterable[tuple[Example, bool]], also_from: Sequence[DatasetVersion] = ()
    ) -> DatasetVersion:
        version = store_examples(placed, str(self._stage), {"stage": self._stage.pk})
        # Only now: rows are made as they are written, and so is the list of what they were made from.
        version.provenance["versions"] = [each.pk for each in (*self.inputs.datasets(), *also_from)]
        version.provenance["queues"] = [queue.pk for queue in self._queues_read]
        return version

    def _frozen(self, objective: Sample | Embed | Evaluate, **settings: Any) -> RunSpec:
        own = {"model": self.inputs.model(), "seed": self._seed, "objective": objective.model_dump()}
        return RunSpec.model_validate(self._spec.shared | own | {"checkpoints_kept": 1} | settings)

    def _run_on(self, examples: Sequence[Example], spec: RunSpec, reward: RewardVersion | None) -> Run:
        return self._stage.run or self._start(spec, self._stored((example, False) for example in examples), reward)

    def _start(self, spec: RunSpec, dataset: DatasetVersion, reward: RewardVersion | None) -> Run:
        start_stage_run(self._stage, self._errand, spec, dataset, reward)
        raise NotYet

    def _note_training(self, run: Run) -> None:
        self.note("Rows", run.dataset_version.train_count)
        self.note("Steps", run.step)


def _key(question: Question) -> str:
    asked = [[message.model_dump(mode="json") for message in question.example.prompt], question.replies]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:24]
