"""Walking a run's rollouts in order, from any of them. Each stretch is one range of one of `Rollout`'s indexes."""

from dataclasses import dataclass, replace

from django.db.models import F, OrderBy, Q, QuerySet

from webapp.models import Rollout

_NEWEST = ("-group_step", "-group_id", "position")
_OLDEST = ("group_step", "group_id", "position")


@dataclass(frozen=True)
class Order:
    first: str = ""  # As for `order_by`. Rollouts in which it is empty come last.
    ties: tuple[str, ...] = _NEWEST
    is_backwards: bool = False
    sorts: bool = False  # Finds all that match and then sorts them, instead of reading on in order until it has enough.

    def backwards(self) -> "Order":
        ties = tuple(map(_flipped, self.ties))
        return replace(self, first=self.first and _flipped(self.first), ties=ties, is_backwards=not self.is_backwards)

    def ids(self, rollouts: QuerySet[Rollout], count: int, after: Rollout | None = None, skip: int = 0) -> list[int]:
        found: list[int] = []
        for condition, fields in self._stretches(after):
            keys = map(_unindexed, fields) if self.sorts else fields
            stretch = rollouts.filter(condition).order_by(*keys).values_list("pk", flat=True)
            found += stretch[skip : skip + count - len(found)]
            if len(found) == count:
                break
            skip = skip - stretch.count() if skip and not found else 0
        return found

    def _stretches(self, after: Rollout | None) -> list[tuple[Q, tuple[str, ...]]]:
        if not self.first:
            return [(_past(after, self.ties) if after else Q(), self.ties)]
        name, fields = self.first.removeprefix("-"), (self.first, *self.ties)
        filled = [(Q((f"{name}__isnull", False)), fields)]
        empty = [(Q((name, None)), self.ties)] if name == "reward" else []
        if after is None:
            return empty + filled if self.is_backwards else filled + empty
        tied = (Q((name, getattr(after, name))) & _past(after, self.ties), self.ties)
        if getattr(after, name) is None:
            return [tied, *(filled if self.is_backwards else [])]
        return [tied, (_past(after, (self.first,)), fields), *([] if self.is_backwards else empty)]


ORDERS = {
    "": Order(),
    "oldest": Order(ties=_OLDEST),
    "best": Order("-reward"),
    "worst": Order("reward"),
    "longest": Order("-token_count"),
}


def _flipped(field: str) -> str:
    return field[1:] if field.startswith("-") else f"-{field}"


def _unindexed(field: str) -> OrderBy:
    return OrderBy(F(field.removeprefix("-")) + 0, descending=field.startswith("-"))


def _past(rollout: Rollout, fields: tuple[str, ...]) -> Q:
    """The first field has a bound of its own, which is where the index is entered."""
    name, way = fields[0].removeprefix("-"), "lt" if fields[0].startswith("-") else "gt"
    value = getattr(rollout, name)
    beyond = Q((f"{name}__{way}", value))
    return Q((f"{name}__{way}e", value)) & (beyond | _past(rollout, fields[1:])) if fields[1:] else beyond
