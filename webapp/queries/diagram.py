"""One round of a pipeline as a column of nodes: what it was given, its stages, and its held-out score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from webapp.models import DatasetVersion, Pipeline, PipelineState, RewardVersion, StageState
from webapp.models.pipelines import SCORE
from webapp.queries.rounds import is_scored
from webapp.queries.turns import Turn, kind_of
from webapp.queries.wire_routes import Box, Bundle, Gutter, Route, gutter, straight_down
from webapp.queries.wires import Wire, Wiring
from webapp.text import counted
from workers.methods.stages.slot import START, Product

# The wires are drawn to these, and the stylesheet gives `.node` the same.
_GIVEN_HEIGHT, _GIVEN_GAP = 32, 6
_STAGE_HEIGHT, _STAGE_GAP = 48, 18
_GIVEN_NOUNS = {"data": "Dataset", "model": "Model", "reward": "Reward"}
_ON_THE_LEFT = ("data", "labels")
_STRAIGHT_AT = {"data": 21, "labels": 72, "model": 130, "reward": 188}


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    figure: str = ""
    url: str = ""
    tone: str = ""
    state: str = ""
    is_given: bool = False
    wires: Sequence[Wire] = ()


@dataclass(frozen=True)
class Diagram:
    number: int
    nodes: list[tuple[Node, Box]]
    height: int
    left: Gutter
    right: Gutter
    products: list[Product]
    repeats_from: str  # The stage at which the next round begins.


def diagram(pipeline: Pipeline, taken: Sequence[Turn], number: int) -> Diagram:
    wiring = Wiring(pipeline, taken, number)
    stages = wiring.spec.stages
    given = [_given_node(wiring, *key) for key in wiring.given]
    nodes = given + [_stage_node(pipeline, wiring, position) for position in range(len(stages) + is_scored(pipeline))]
    boxes = _boxes(nodes)
    left, right, straight = _bundles(nodes, boxes, wiring)
    again = next((at for at, stage in enumerate(stages) if not stage.once), None) if pipeline.spec.rounds > 1 else None
    if again is not None:
        left.append(Bundle("loop", len(nodes) - 1, (len(given) + again,), "next round", outermost=True))
    beside = gutter(boxes, left, -1)
    drawn = {wire.product for node in nodes for wire in node.wires}
    return Diagram(
        number=number,
        nodes=list(zip(nodes, boxes, strict=True)),
        height=boxes[-1].top + boxes[-1].height,
        left=replace(beside, routes=beside.routes + straight),
        right=gutter(boxes, right, 1),
        products=[product for product in ("data", "model", "reward", "labels") if product in drawn],
        repeats_from="" if again is None else stages[again].name,
    )


def short_model_name(model: str) -> str:
    return PurePath(model).name if model.startswith("/") else model


def _given_node(wiring: Wiring, product: Product, name: str) -> Node:
    given = wiring.given[product, name]
    kind = _GIVEN_NOUNS[product] + ("" if name == START else f" “{name}”")
    if isinstance(given, DatasetVersion):
        return Node(str(given), kind, counted(given.train_count, "row"), given.get_absolute_url(), is_given=True)
    if isinstance(given, RewardVersion):
        return Node(str(given), kind, url=given.get_absolute_url(), is_given=True)
    node = Node(short_model_name(given), kind, is_given=True)
    if name != START or (first := wiring.turn(len(wiring.spec.stages), 0)) is None:
        return node
    node = replace(node, url=first.stage.get_absolute_url())
    if first.stage.state == StageState.DONE:
        return replace(node, figure=f"Scored {first.figure}")
    return replace(node, figure="Scoring", tone=first.badge[0], state=first.badge[1])


def _stage_node(pipeline: Pipeline, wiring: Wiring, position: int) -> Node:
    spec, number = wiring.spec, wiring.number
    method = spec.stages[position] if position < len(spec.stages) else None
    node = Node(method.name if method else SCORE, kind_of(method))
    if turn := wiring.turn(position):
        tone, state = turn.badge
        url = turn.stage.get_absolute_url()
        return replace(node, figure=turn.figure, url=url, tone=tone, state=state, wires=wiring.into(position))
    if method and method.once and number > 1:
        first = wiring.turn(position, 1)
        node = replace(node, figure=first.figure, url=first.stage.get_absolute_url()) if first else node
        return replace(node, tone="absent", state="Round 1 only")
    if method is None and spec.score == "ends" and number < spec.rounds:
        return replace(node, tone="absent", state="Last round only")
    is_past = pipeline.state == PipelineState.SUCCEEDED or wiring.has_passed(position)
    return replace(
        node,
        tone="absent" if is_past else "coming",
        state="Not run" if is_past else "To come",
        wires=wiring.into(position),
    )


def _boxes(nodes: Sequence[Node]) -> list[Box]:
    boxes: list[Box] = []
    for node in nodes:
        gap, height = (_GIVEN_GAP, _GIVEN_HEIGHT) if node.is_given else (_STAGE_GAP, _STAGE_HEIGHT)
        boxes.append(Box(boxes[-1].top + boxes[-1].height + gap if boxes else 0, height))
    return boxes


def _bundles(
    nodes: Sequence[Node], boxes: Sequence[Box], wiring: Wiring
) -> tuple[list[Bundle], list[Bundle], list[Route]]:
    """Those on the left, those on the right, and the wires that go straight down from one stage to the next."""
    given = list(wiring.given)
    readers: dict[tuple[Product, int, str], list[int]] = defaultdict(list)
    straight = []
    for row, node in enumerate(nodes):
        for wire in node.wires:
            source = given.index((wire.product, wire.name)) if wire.position is None else len(given) + wire.position
            if wire.round == wiring.number and source == row - 1:
                straight.append(straight_down(wire.product, boxes[source], boxes[row], _STRAIGHT_AT[wire.product]))
            else:
                is_repeated = wire.position is not None and not wiring.spec.stages[wire.position].once
                label = f"from round {wire.round}" if is_repeated and wire.round < wiring.number else ""
                readers[wire.product, source, label].append(row)
    bundles = [Bundle(product, source, tuple(rows), label) for (product, source, label), rows in readers.items()]
    left = [bundle for bundle in bundles if bundle.kind in _ON_THE_LEFT]
    return left, [bundle for bundle in bundles if bundle not in left], straight
