"""A run's metrics and held-out scores by stretch of steps, read from the stored summaries wherever there are some.

A migration calls this with its own models, so it reaches rows only through the run, and names their columns.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import Q

from webapp.models import Run
from webapp.statistics.spreads import Spread, Spreads, Step, cover, merged, spreads_of
from workers.metrics import TERM_PREFIX

HELD_OUT = "held_out:"

Range = tuple[int, int]  # The steps after the first, up to and including the second.


def stretches(run: Run, after: int, until: int, width: int, *, widest: int | None = None) -> list[Spreads]:
    """One for every `width` steps that follow `after`, in three queries at most. The last may be shorter."""
    ranges = [(start, min(start + width, until)) for start in range(after, until, width)]
    # A stretch that ends at the latest step is not stored yet, as that step may still be evaluated.
    covers = [list(cover(start, min(end, run.step - 1), widest or width)) for start, end in ranges]
    stored = _stored(run, [piece for pieces in covers for piece in pieces])

    parts: list[list[Spreads]] = []
    unsummarised = []
    for (start, end), pieces in zip(ranges, covers, strict=True):
        parts.append([])
        for piece in pieces:
            if piece not in stored:
                break
            parts[-1].append(stored[piece])
            start = piece[1]
        unsummarised.append((start, end))

    loose = defaultdict(list)
    if wanted := _joined_up(unsummarised):
        for step in (*step_values(run, *wanted), *held_out_values(run, *wanted)):
            loose[(step[0] - after - 1) // width].append(step)
    return [merged([*each, spreads_of(loose[at])] if at in loose else each) for at, each in enumerate(parts)]


def whole_run(run: Run) -> Spreads:
    """Over every step so far. The held-out score before training is not a step's."""
    return merged(stretches(run, 0, run.step, max(run.step, 1)))


def step_values(run: Run, *ranges: Range) -> list[Step]:
    rows = run.metrics.filter(_within(ranges)).order_by("step").values_list("step", "values", "seconds")
    return [(step, values | {"seconds": seconds}) for step, values, seconds in rows]


def held_out_values(run: Run, *ranges: Range) -> list[Step]:
    rows = run.held_out_scores.filter(_within(ranges)).order_by("step")
    return [
        (
            step,
            {f"{HELD_OUT}reward": reward}
            | ({} if accuracy is None else {f"{HELD_OUT}hidden_accuracy": accuracy})
            | {HELD_OUT + TERM_PREFIX + name: value for name, value in terms.items()},
        )
        for step, reward, accuracy, terms in rows.values_list("step", "reward", "hidden_accuracy", "terms")
    ]


def _stored(run: Run, pieces: Sequence[tuple[int, int]]) -> dict[tuple[int, int], Spreads]:
    ends = defaultdict(list)
    for width, last_step in pieces:
        ends[width].append(last_step)
    if not ends:
        return {}
    wanted = Q(*(Q(width=width, last_step__in=steps) for width, steps in ends.items()), _connector=Q.OR)
    return {
        (width, last_step): {name: Spread(*spread) for name, spread in spreads.items()}
        for width, last_step, spreads in run.chart_summaries.filter(wanted).values_list("width", "last_step", "spreads")
    }


def _joined_up(ranges: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, end in ranges:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end)
        elif start < end:
            joined.append((start, end))
    return joined


def _within(ranges: Sequence[Range]) -> Q:
    return Q(*(Q(step__gt=after, step__lte=until) for after, until in ranges), _connector=Q.OR)
