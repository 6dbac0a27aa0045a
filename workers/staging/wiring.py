"""Which output goes into which stage, and whether that can work. All of it is known before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rewards.refusals import Refusal, suggestion
from rewards.registry import Method
from rewards.spec import RewardSpec
from workers.methods.stages.slot import START, Product, Shape, Stage
from workers.staging.spec import PipelineSpec

LATEST = ""  # As the source of a model: whichever was trained last, in this round or an earlier one.

_NOUNS = {"data": "data", "model": "a model", "reward": "a reward", "labels": "labels"}


class Miswired(Refusal):
    def __init__(self, spec: PipelineSpec, position: int, fault: str, field: str | None) -> None:
        super().__init__(f"Stage {position + 1}, “{spec.stages[position].name}”: {fault}", field)
        self.position = position
        self.fault = fault


@dataclass(frozen=True)
class Given:
    """What a pipeline starts with, by name. Its main dataset and reward are called START."""

    datasets: Mapping[str, Shape]
    rewards: Mapping[str, RewardSpec] = field(default_factory=dict)
    held_out_columns: frozenset[str] | None = None  # None if the main dataset has no held-out examples.

    @property
    def can_score(self) -> bool:
        return START in self.rewards and self.held_out_columns is not None


def sources(spec: PipelineSpec, position: int, product: Product) -> tuple[str, ...]:
    """The names that a wire comes from, with its default worked out."""
    wired = getattr(spec.stages[position], product)
    if wired:
        return tuple(dict.fromkeys(wired)) if product == "data" else (wired,)
    if product == "model":
        return (LATEST,)
    above = (stage.name for stage in reversed(spec.stages[:position]) if offers(stage, product))
    return (next(above, START),)


def models_named(stage: Stage) -> list[str]:
    """Those in its settings, such as teachers. One may be the name of a stage."""
    found: list[str] = []

    def see(name: str) -> str:
        found.append(name)
        return name

    stage.with_models(see)
    return found


def check_wiring(spec: PipelineSpec, given: Given) -> None:
    """Raises Miswired for a stage, or a Refusal for a setting of the pipeline itself."""
    _check_names(spec, given)
    shapes = dict(given.datasets)
    # A stage may also read what a later one made in the round before, whose shape the first pass finds out.
    for _ in range(min(spec.rounds, 2)):
        for position, stage in enumerate(spec.stages):
            try:
                shape = _check_stage(spec, position, given, shapes)
            except Refusal as refusal:
                raise Miswired(spec, position, refusal.message, refusal.field) from None
            if stage.makes == "data":
                shapes[stage.name] = stage.gives(shape)
    _check_rounds(spec, given)


def offers(stage: Stage, product: Product) -> bool:
    return stage.makes == product or (product == "labels" and stage.asks_experts)


def _given_names(spec: PipelineSpec, given: Given, product: Product) -> list[str]:
    return list({"data": given.datasets, "model": [START, *spec.models], "reward": given.rewards}.get(product, ()))


def _check_names(spec: PipelineSpec, given: Given) -> None:
    taken = {*given.datasets, *given.rewards, *spec.models}
    for position, stage in enumerate(spec.stages):
        if stage.name in taken:
            fault = f"Another stage or input has this name. Call it “{stage.name[:36]} {position + 1}”."
            raise Miswired(spec, position, fault, "name")
        taken.add(stage.name)


def _check_stage(spec: PipelineSpec, position: int, given: Given, shapes: Mapping[str, Shape]) -> Shape:
    """Returns the shape of all its data together."""
    stage = spec.stages[position]
    for product in stage.reads:
        for name in sources(spec, position, product):
            _check_source(spec, position, given, product, name, product)
    wires = [*spec.models, *(each.name for each in spec.stages)]
    for name in models_named(stage):
        # A hub name with no owner is rare, so one that is like a wire's is taken for a slip.
        if name in wires or ("/" not in name and suggestion(name, wires)):
            _check_source(spec, position, given, "model", name, None)
    if column := stage.baseline_column:
        _check_baseline(spec, given, column)
    if "data" not in stage.reads:
        stage.check(Shape(frozenset()))
        return Shape(frozenset())

    names = sources(spec, position, "data")
    if not {*given.datasets, *(above.name for above in spec.stages[:position])} & set(names):
        raise Refusal(f"“{names[0]}” has not run yet in the first round. Also wire in data from above.", "data")
    read = {name: shapes[name] for name in names if name in shapes}
    reward = given.rewards.get(sources(spec, position, "reward")[0]) if "reward" in stage.reads else None
    for name, shape in read.items():
        _require(stage, "It", name, shape)
        for term in reward.terms if reward else ():
            if not term.only_column:
                _require(term, f"The reward's term “{term.name}”", name, shape)
        stage.check(shape if len(read) == 1 else Shape(shape.columns))  # Joined, a prompt may have more replies.
    replies = {shape.replies for shape in read.values()}
    columns = frozenset.intersection(*(shape.columns for shape in read.values()))
    return Shape(columns, replies.pop() if len(read) == 1 else None)


def _check_source(
    spec: PipelineSpec, position: int, given: Given, product: Product, name: str, field: str | None
) -> None:
    usable = _given_names(spec, given, product) + [
        above.name for above in spec.stages[:position] if offers(above, product)
    ]
    if name in (LATEST, *usable):
        return
    if name == START and product == "labels":
        raise Refusal("No stage above it asks experts. Add one, or choose queues that have labels.", field)
    if name == START:
        raise Refusal("It needs a reward. Give the pipeline one, or train a reward model above it.", field)
    choices = f" Choose from {', '.join(f'“{each}”' for each in usable)}." if usable else ""
    source = next((stage for stage in spec.stages if stage.name == name), None)
    if source is None:
        raise Refusal(f"Nothing called “{name}” gives {_NOUNS[product]}.{suggestion(name, usable) or choices}", field)
    if not offers(source, product):
        raise Refusal(f"“{name}” makes {_NOUNS[source.makes]}, not {_NOUNS[product]}.{choices}", field)
    if product != "data" or spec.rounds == 1 or spec.stages[position].once:
        raise Refusal(f"“{name}” has not run yet when this stage does. Move it above this one.", field)


def _require(method: Method, subject: str, source: str, shape: Shape) -> None:
    for columns in method.needs().alternatives():
        if not shape.columns & {column.casefold() for column in columns}:
            wanted = " or ".join(f"“{column}”" for column in columns)
            present = ", ".join(f"“{column}”" for column in sorted(shape.columns - {"prompt", "messages"}))
            origin = "the pipeline's dataset" if source == START else f"the data from “{source}”"
            lack = f"{subject} needs a {wanted} column, but {origin} has {present or 'only prompts'}."
            lack += suggestion(columns[0], shape.columns)
            if isinstance(method, Stage) and getattr(method, "column", "") == columns[0]:
                raise Refusal(f"{lack} Name a column that it has, or upload data with this one.", "column")
            raise Refusal(f"{lack} Wire in other data, or add a stage that makes it.", "data")


def _check_baseline(spec: PipelineSpec, given: Given, column: str) -> None:
    if not given.can_score or spec.score == "never":
        raise Refusal("It needs the starting model's held-out score. Give the pipeline a reward and held-out examples.")
    if column.casefold() not in (given.held_out_columns or ()):
        raise Refusal(f"It needs the held-out score by “{column}”, but held-out examples have no such column.")


def _check_rounds(spec: PipelineSpec, given: Given) -> None:
    if spec.rounds > 1 and all(stage.once for stage in spec.stages):
        raise Refusal("Every stage runs only in the first round, which leaves nothing to repeat.", "rounds")
    if spec.patience and not given.can_score:
        raise Refusal(
            "A stall is judged by the held-out score. Choose a reward, and data with held-out examples.", "patience"
        )
    if spec.patience and spec.score != "every_round":
        raise Refusal("To notice a stall, score held-out examples every round.", "score")
    if spec.patience and not any(stage.makes == "model" and not stage.once for stage in spec.stages):
        raise Refusal("No repeated stage trains the model, so its score cannot change. Set this to 0.", "patience")
    columns = given.held_out_columns
    if spec.score_by and columns is not None and spec.score_by.casefold() not in columns:
        hint = suggestion(spec.score_by, columns)
        raise Refusal(f"The held-out examples have no “{spec.score_by}” column.{hint}", "score_by")
