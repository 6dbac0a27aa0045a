"""Whether a model says what a reference model says. Labels are paired one to one, by their embeddings."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from rewards.bpmn.model import Metrics, Model, Node

Vectors = Mapping[str, Sequence[float]]


def labels_of(model: Model) -> list[str]:
    return [*model.roles, *(node.label for node in _labelled(model, "activity") + _labelled(model, "event"))]


def semantic(model: Model, reference: Model, vectors: Vectors, threshold: float) -> Metrics:
    def paired(ours: list[str], theirs: list[str]) -> tuple[dict[int, int], float]:
        # Only here, since the web process loads this module and has no use for them.
        import numpy as np
        from scipy.optimize import linear_sum_assignment

        if not (ours and theirs):
            return {}, 0.0
        cosines = np.array([vectors[label] for label in ours]) @ np.array([vectors[label] for label in theirs]).T
        cosines = np.where(cosines >= threshold, cosines.clip(max=1), 0)
        rows, columns = linear_sum_assignment(cosines, maximize=True)
        pairs = {int(row): int(column) for row, column in zip(rows, columns, strict=True) if cosines[row, column]}
        return pairs, float(2 * cosines[rows, columns].sum() / (len(ours) + len(theirs)))

    def labels(nodes: list[Node]) -> list[str]:
        return [node.label for node in nodes]

    ours, theirs = _labelled(model, "activity"), _labelled(reference, "activity")
    pairs, activities = paired(labels(ours), labels(theirs))
    # An activity stands for its partner's id. One with no partner stands for something that matches nothing.
    our_names: dict[str, Hashable] = {node.id: (node.id,) for node in model.of("activity")}
    our_names |= {ours[one].id: theirs[other].id for one, other in pairs.items()}
    their_names: dict[str, Hashable] = {node.id: node.id for node in theirs}

    def agreement(relation: Callable[[Model, dict[str, Hashable]], set[Hashable]]) -> float | None:
        given, wanted = relation(model, our_names), relation(reference, their_names)
        return 2 * len(given & wanted) / (len(given) + len(wanted)) if given or wanted else None

    events = labels(_labelled(reference, "event"))
    return {
        "activity labels": activities,
        "event labels": paired(labels(_labelled(model, "event")), events)[1] if events else None,
        "pool and lane labels": paired(model.roles, reference.roles)[1] if reference.roles else None,
        "direct succession": agreement(_direct),
        "eventual order": agreement(_eventual),
        "branching": agreement(_branches),
    }


def _labelled(model: Model, kind: str) -> list[Node]:
    return [node for node in model.of(kind) if node.label]


def _direct(model: Model, names: dict[str, Hashable]) -> set[Hashable]:
    return {
        (names[one], names[other])
        for one in names
        for other in model.after([one], lambda node: node.id not in names) & names.keys()
    }


def _eventual(model: Model, names: dict[str, Hashable]) -> set[Hashable]:
    return {(names[one], names[other]) for one in names for other in model.after([one]) & names.keys()}


def _branches(model: Model, names: dict[str, Hashable]) -> set[Hashable]:
    """Each activity that opens a branch, with the type of the split."""
    return {
        (gateway.tag, names[name])
        for gateway in model.of("gateway")
        if len(model.outgoing[gateway.id]) > 1
        for name in model.after([gateway.id], lambda node: node.id not in names) & names.keys()
    }
