"""A process model as a graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Kind = Literal["activity", "event", "gateway"]
Metrics = dict[str, float | None]  # None where the model has nothing that a metric is about.


@dataclass(frozen=True)
class Node:
    id: str
    tag: str
    kind: Kind
    label: str
    process: str
    scope: str  # Its process, or the subprocess that it is in.
    attached_to: str = ""
    link: str | None = None
    apart: bool = False  # It is rightly off the sequence flow, as a compensation or an event subprocess is.


@dataclass(frozen=True)
class Flow:
    source: str
    target: str
    label: str = ""
    guarded: bool = False  # It has a condition, or is the default.


@dataclass
class Model:
    nodes: dict[str, Node] = field(default_factory=dict)
    flows: list[Flow] = field(default_factory=list)
    messages: list[Flow] = field(default_factory=list)
    pools: dict[str, str] = field(default_factory=dict)  # Each one's process, or its own id if it shows none.
    roles: list[str] = field(default_factory=list)  # The labels of pools and lanes.

    def of(self, *kinds: str) -> list[Node]:
        """By kind or by tag."""
        return [node for node in self.nodes.values() if node.kind in kinds or node.tag in kinds]

    @cached_property
    def processes(self) -> set[str]:
        return {node.process for node in self.nodes.values()}

    @cached_property
    def outgoing(self) -> Mapping[str, list[Flow]]:
        return {name: [flow for flow in self.flows if flow.source == name] for name in self.nodes}

    @cached_property
    def incoming(self) -> Mapping[str, list[Flow]]:
        return {name: [flow for flow in self.flows if flow.target == name] for name in self.nodes}

    @cached_property
    def following(self) -> Mapping[str, set[str]]:
        """Where a token can go next: along a flow, to a boundary event, or over a link."""
        following = {name: {flow.target for flow in flows} for name, flows in self.outgoing.items()}
        catching = defaultdict(set)
        for node in self.nodes.values():
            if node.attached_to:
                following[node.attached_to].add(node.id)
            if node.link is not None and node.tag == "intermediateCatchEvent":
                catching[node.scope, node.link].add(node.id)
        for node in self.of("intermediateThrowEvent"):
            if node.link is not None:
                following[node.id] |= catching[node.scope, node.link]
        return following

    def after(self, starts: Iterable[str], through: Callable[[Node], bool] = lambda _: True) -> set[str]:
        """The nodes that are one or more steps on, by way of those that can be passed `through`."""
        seen: set[str] = set()
        pending = list(starts)
        while pending:
            new = self.following[pending.pop()] - seen
            seen |= new
            pending += [name for name in new if through(self.nodes[name])]
        return seen


def share(passes: Iterable[object]) -> float | None:
    outcomes = list(map(bool, passes))
    return sum(outcomes) / len(outcomes) if outcomes else None
