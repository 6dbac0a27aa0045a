"""How easily a person can read a model, after the usual guidelines for modelling."""

from collections import Counter
from statistics import fmean

from rewards.bpmn.model import Metrics, Model, share

_READABLE_NODES = 50
_READABLE_DEGREE = 4
_DECISIONS = ("exclusiveGateway", "inclusiveGateway")


def pragmatic(model: Model) -> Metrics:
    activities, gateways = model.of("activity"), model.of("gateway")
    ins, outs = ({name: len(flows) for name, flows in side.items()} for side in (model.incoming, model.outgoing))
    labels = Counter((node.process, node.label.casefold()) for node in activities if node.label)
    starts = Counter(node.scope for node in model.of("startEvent"))
    # The branches of an exclusive split may each end by themselves. Those of these should meet again.
    unmatched = [
        (
            sum(outs[node.id] - 1 for node in same if outs[node.id]),
            sum(ins[node.id] - 1 for node in same if ins[node.id]),
        )
        for same in (model.of("parallelGateway"), model.of("inclusiveGateway"))
    ]
    return {
        "size": min(1, _READABLE_NODES / len(model.nodes)),
        "activities labelled": share(node.label for node in activities),
        "labels distinct": len(labels) / labels.total() if labels else None,
        "decisions labelled": share(
            flow.label or flow.guarded
            for node in model.of(*_DECISIONS)
            for flow in model.outgoing[node.id]
            if outs[node.id] > 1
        ),
        "one start": share(starts[process] == 1 for process in model.processes),
        "only gateways route": share(max(ins[node.id], outs[node.id]) <= 1 for node in model.of("activity", "event")),
        "gateways have one job": share(min(ins[node.id], outs[node.id]) <= 1 for node in gateways),
        "gateway degree": _mean(
            [_READABLE_DEGREE / max(ins[node.id] + outs[node.id], _READABLE_DEGREE) for node in gateways]
        ),
        "splits joined": _mean([min(pair) / max(pair) for pair in unmatched if any(pair)]),
        "no inclusive gateways": share(node.tag not in ("inclusiveGateway", "complexGateway") for node in gateways),
    }


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None
