"""Routes wires beside a column of boxes, in pixels.

All that one box sends of one kind shares a lane, and branches into each reader. The shortest wires lie nearest.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_LANE = 16
_FIRST_LANE = 22
_BEND = 7
_ARROW = 7
_LETTER = 6  # About the width of one in a label.


@dataclass(frozen=True)
class Box:
    top: int
    height: int


@dataclass(frozen=True)
class Bundle:
    kind: str
    source: int
    readers: tuple[int, ...]
    label: str = ""
    outermost: bool = False


@dataclass(frozen=True)
class Route:
    kind: str
    line: str
    arrows: str
    start: tuple[int, int]
    label: str = ""
    label_at: tuple[int, int] = (0, 0)
    is_short: bool = False  # Too short for its pattern to show, so its kind is written beside it.


@dataclass(frozen=True)
class Gutter:
    """The boxes' edge is at x = 0."""

    left: int
    width: int
    routes: list[Route]


def gutter(boxes: Sequence[Box], bundles: Sequence[Bundle], outward: int) -> Gutter:
    """`outward` is -1 to the left of the boxes, and 1 to their right."""
    ordered = sorted(bundles, key=lambda each: (each.outermost, _span(each)))
    ports = _ports(boxes, ordered)
    lanes: list[list[tuple[int, int]]] = []
    routes = []
    for at, bundle in enumerate(ordered):
        start, ends = ports[at, bundle.source, True], [ports[at, reader, False] for reader in bundle.readers]
        top, bottom = min(start, *ends), max(start, *ends)
        free = (lane for lane, used in enumerate(lanes) if all(bottom < low or high < top for low, high in used))
        lane = len(lanes) if bundle.outermost else next(free, len(lanes))
        if lane == len(lanes):
            lanes.append([])
        lanes[lane].append((top, bottom))
        branches = [y for (other, _, _), y in ports.items() if other >= at and top <= y <= bottom]
        routes.append(_route(bundle, start, ends, outward * (_FIRST_LANE + lane * _LANE), outward, branches))
    width = _FIRST_LANE + len(lanes) * _LANE - _LANE // 2 if lanes else 1
    return Gutter(min(0, outward * width), width, routes)


def straight_down(kind: str, source: Box, reader: Box, x: int) -> Route:
    start, end = source.top + source.height, reader.top
    return Route(kind, f"M{x} {start}V{end - _ARROW}", f"M{x} {end}l-4 -{_ARROW}h8z", (x, start), is_short=True)


def _span(bundle: Bundle) -> int:
    return max(bundle.source, *bundle.readers) - min(bundle.source, *bundle.readers)


def _ports(boxes: Sequence[Box], bundles: Sequence[Bundle]) -> dict[tuple[int, int, bool], int]:
    """The height at which each bundle meets each box, leaving it or not. Wires that run upwards meet it higher."""
    meeting: dict[int, list[tuple[int, int, bool]]] = defaultdict(list)
    for at, bundle in enumerate(bundles):
        for box, leaves in [(bundle.source, True), *((reader, False) for reader in bundle.readers)]:
            other_end = max(bundle.readers) if leaves else bundle.source
            # Of two that run the same way, the outer one must pass round the inner one's bend.
            order = at if other_end < box else 2 * len(bundles) - at + leaves * (other_end == box)
            meeting[box].append((order, at, leaves))
    return {
        (at, box, leaves): boxes[box].top + boxes[box].height * place // (len(ports) + 1)
        for box, ports in meeting.items()
        for place, (_, at, leaves) in enumerate(sorted(ports), start=1)
    }


def _route(bundle: Bundle, start: int, ends: Sequence[int], x: int, outward: int, branches: Sequence[int]) -> Route:
    """Its label goes in the longest stretch between the branches that meet its lane, if it fits."""
    inside, lines = x - outward * _BEND, []
    for side in ([end for end in ends if end < start], [end for end in ends if end > start]):
        if side:
            bend = _BEND if side[0] > start else -_BEND
            farthest = max(side, key=lambda end: abs(end - start))
            lines.append(f"M0 {start}H{inside}Q{x} {start} {x} {start + bend}V{farthest - bend}")
            lines += [f"M{x} {end - bend}Q{x} {end} {inside} {end}H{outward * _ARROW}" for end in side]
    arrows = "".join(f"M0 {end}l{outward * _ARROW} -4v8z" for end in ends)
    length, top = max((below - above, above) for above, below in pairwise(sorted(branches)))
    label = bundle.label if length > _LETTER * len(bundle.label) + 2 * _BEND else ""
    return Route(bundle.kind, "".join(lines), arrows, (0, start), label, (x, top + length // 2))
