"""Where each input of a stage comes from in one round, whether or not it has been made yet."""

from collections.abc import Sequence
from dataclasses import dataclass

from webapp.models import DatasetVersion, Pipeline, RewardVersion, StageState
from webapp.queries.turns import Turn
from workers.methods.stages.slot import START, Product
from workers.staging.wiring import LATEST, models_named, sources


@dataclass(frozen=True)
class Wire:
    product: Product
    name: str
    position: int | None = None  # None for what the pipeline was given.
    round: int = 0  # In which its source made it.
    turn: Turn | None = None
    given: DatasetVersion | RewardVersion | str | None = None


class Wiring:
    """Of one round. Stages that have begun are wired as they ran, and the others as the pipeline is set now."""

    def __init__(self, pipeline: Pipeline, taken: Sequence[Turn], number: int) -> None:
        self.number = number
        self._turns = {(turn.stage.round, turn.stage.position): turn for turn in taken}
        ran = (self._turns.get((number, position)) for position in range(len(pipeline.spec.stages)))
        stages = ((turn and turn.stage.method) or now for turn, now in zip(ran, pipeline.spec.stages, strict=True))
        self.spec = pipeline.spec.model_copy(update={"stages": tuple(stages)})
        self._positions = {stage.name: position for position, stage in enumerate(self.spec.stages)}
        self._trainers = [position for position, stage in enumerate(self.spec.stages) if stage.makes == "model"]
        models = {START: self.spec.model} | self.spec.models
        self.given: dict[tuple[Product, str], DatasetVersion | RewardVersion | str] = {}
        self.given |= {("data", name): version for name, version in pipeline.datasets.items()}
        self.given |= {("model", name): model for name, model in models.items()}
        self.given |= {("reward", name): version for name, version in pipeline.rewards.items()}

    def turn(self, position: int, number: int | None = None) -> Turn | None:
        return self._turns.get((self.number if number is None else number, position))

    def has_passed(self, position: int) -> bool:
        return max(self._turns, default=(0, 0)) > (self.number, position)

    def into(self, position: int) -> list[Wire]:
        """The position after the spec's last is the held-out score."""
        named: list[tuple[Product, str]] = [("data", START), ("model", LATEST), ("reward", START)]
        if position < len(self.spec.stages):
            stage = self.spec.stages[position]
            named = [(product, name) for product in stage.reads for name in sources(self.spec, position, product)]
            named += [("model", name) for name in models_named(stage) if name]
        wires = (self._follow(product, name, position) for product, name in named)
        return list({(wire.product, wire.name): wire for wire in wires if wire}.values())

    def _follow(self, product: Product, name: str, reader: int) -> Wire | None:
        """None for a model that is named directly, and for a later stage's data in the first round."""
        if name == LATEST:
            return self._latest_model(reader)
        if (product, name) in self.given:
            return Wire(product, name, given=self.given[product, name])
        if (position := self._positions.get(name)) is None:
            return None
        rounds = self._rounds_before(position, reader)
        if product in ("model", "reward"):  # One that was skipped leaves what it made before.
            rounds = [number for number in rounds if not self._was_skipped(position, number)] or rounds
        return self._from(product, position, rounds[0]) if rounds else None

    def _latest_model(self, reader: int) -> Wire:
        made = [
            (number, position)
            for position in self._trainers
            for number in self._rounds_before(position, reader)
            if not self._was_skipped(position, number)
        ]
        if not made:
            return Wire("model", START, given=self.spec.model)
        number, position = max(made)
        return self._from("model", position, number)

    def _rounds_before(self, position: int, reader: int) -> list[int]:
        """Those in which a stage has had its turn by the time of the reader's, latest first."""
        last = self.number if position < reader else self.number - 1
        return list(range(min(last, 1) if self.spec.stages[position].once else last, 0, -1))

    def _was_skipped(self, position: int, number: int) -> bool:
        turn = self.turn(position, number)
        return turn is not None and turn.stage.state == StageState.SKIPPED

    def _from(self, product: Product, position: int, number: int) -> Wire:
        return Wire(product, self.spec.stages[position].name, position, number, self.turn(position, number))
