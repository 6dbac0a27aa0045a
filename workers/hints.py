"""Hints for a prompt, and the search for the fewest that help (KnowRL, arXiv:2604.12627)."""

from collections.abc import Iterable, Mapping
from itertools import chain, combinations

from rewards.listed import listed
from rewards.types import Example
from workers.prompting import with_closing

HINTS, HINT_RATES = "hints", "hint_rates"

Subset = tuple[int, ...]


def hints_in(row: Example) -> list[str]:
    """From a list, or from a cell with one to a line."""
    cell = listed(row.value(HINTS))
    lines = cell[0].splitlines() if len(cell) == 1 and isinstance(cell[0], str) else map(str, cell)
    return [line.strip() for line in lines if line.strip()]


def hinted(row: Example, subset: Subset) -> Example:
    hints = hints_in(row)
    return with_closing(row, "\n".join(["Hints:", *(f"- {hints[at]}" for at in subset)])) if subset else row


def ablations(count: int) -> list[Subset]:
    """None, all, and all but each one."""
    everything = tuple(range(count))
    return list(dict.fromkeys([(), everything, *(_all_but(count, left) for left in everything)]))


def candidates(count: int, rates: Mapping[Subset, float]) -> list[Subset]:
    """Given the rates of the ablations. Hints that cannot be spared stay, and those that are best spared go."""
    everything = tuple(range(count))
    without = {left: rates[_all_but(count, left)] for left in everything}
    spare = {left for left, rate in without.items() if rate >= max(rates[everything], rates[()])}
    doubtful = sorted(left for left in spare if without[left] < max(without.values()))
    kept = set(everything) - spare
    choices = chain.from_iterable(combinations(doubtful, size) for size in range(len(doubtful) + 1))
    return list(dict.fromkeys([*(tuple(sorted(kept.union(choice))) for choice in choices), (), everything]))


def best(subsets: Iterable[Subset], rates: Mapping[Subset, float]) -> Subset:
    return max((subset for subset in subsets if subset in rates), key=lambda subset: (rates[subset], -len(subset)))


def _all_but(count: int, left: int) -> Subset:
    return tuple(at for at in range(count) if at != left)
