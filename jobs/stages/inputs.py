"""Follows a stage's wires to what has been made so far."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from rewards.types import Example
from webapp.models import DatasetVersion, Queue, RewardVersion, Split, Stage, StageState
from workers.examples import ExampleFile, LazyExamples
from workers.methods.stages.slot import START, Product
from workers.rows import CAME_FROM, changed, row_origin
from workers.staging.wiring import LATEST, models_named, sources


class Inputs:
    """A name leads to that stage's latest turn: in this round if it is above, and otherwise in the one before."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._pipeline = stage.pipeline
        # The stage keeps the wires that it began with, though later rounds may have been given others.
        stages = (stage.method if at == stage.position else each for at, each in enumerate(stage.pipeline.spec.stages))
        self._spec = stage.pipeline.spec.model_copy(update={"stages": tuple(stages)})
        self._before = [each for each in stage.pipeline.stages.select_related("run", "queue") if each.is_over]

    def names(self, product: Product) -> tuple[str, ...]:
        method = self._stage.method
        return sources(self._spec, self._stage.position, product) if method and product in method.reads else ()

    def datasets(self) -> list[DatasetVersion]:
        given = self._pipeline.datasets
        turns = ((name, self.turns(name)) for name in self.names("data"))
        versions = (made[-1].dataset_version if made else given.get(name) for name, made in turns)
        return list(dict.fromkeys(version for version in versions if version))

    def earlier_datasets(self) -> list[DatasetVersion]:
        return [each.dataset_version for each in self.turns(self._stage.name) if each.dataset_version]

    def model(self, name: str | None = None) -> str:
        """The wired model, or the one of this name. A name that is no wire is a model's own. Empty if none was made."""
        name = next(iter(self.names("model")), LATEST) if name is None else name
        if name in (START, *self._spec.models):
            return self._spec.models.get(name, self._spec.model)
        if name != LATEST and name not in (stage.name for stage in self._spec.stages):
            return name
        made = (each.model_path for each in reversed(self._before) if name in (LATEST, each.name))
        return next(filter(None, made), self._spec.model if name == LATEST else "")

    def reward(self) -> RewardVersion | None:
        name = next(iter(self.names("reward")), START)
        made = (each.reward_version for each in reversed(self.turns(name)))
        return next(filter(None, made), self._pipeline.rewards.get(name))

    def queues(self, name: str) -> list[Queue]:
        """Of every round so far."""
        return [each.queue for each in self.turns(name) if each.queue]

    def scores(self) -> list[Stage]:
        return [each for each in self._before if each.method is None]

    def lack(self) -> str:
        """Why the stage has nothing to work on. Empty if it has."""
        if self.names("data") and not self.datasets():
            return self._why_no_rows(self.names("data")[0])
        for name in [*self.names("model"), *(models_named(self._stage.method) if self._stage.method else ())]:
            if not self.model(name):
                return f"“{name}” has trained no model."
        if self.names("reward") and not self.reward():
            return f"“{self.names('reward')[0]}” has trained no reward model."
        return ""

    def _why_no_rows(self, name: str) -> str:
        """Traced to the stage at which the rows ran out."""
        last = next(reversed(self.turns(name)), None)
        return last.reason if last and last.state == StageState.SKIPPED else f"“{name}” made no rows."

    def turns(self, name: str) -> list[Stage]:
        return [each for each in self._before if each.name == name and each.method]


class SourceRows(LazyExamples):
    """The training examples of some versions, end to end. Each says that it came from itself."""

    def __init__(self, versions: Sequence[DatasetVersion]) -> None:
        self._files = [(version.digest, ExampleFile(version.path(Split.TRAIN))) for version in versions]
        self._starts = list(accumulate((len(file) for _, file in self._files), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def _at(self, position: int) -> Example:
        at = max(at for at in range(len(self._files)) if self._starts[at] <= position)
        (digest, file), row = self._files[at], position - self._starts[at]
        return _marked(file[row], digest, row)

    def __iter__(self) -> Iterator[Example]:
        return (_marked(example, digest, row) for digest, file in self._files for row, example in enumerate(file))


def _marked(example: Example, digest: str, position: int) -> Example:
    return changed(example, **{CAME_FROM: [row_origin(digest, position)]})
