import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rewards.aggregation import aggregate, decided, is_met
from rewards.combining import combiner
from rewards.component import FORM, Component
from rewards.components.rubric import RubricScore
from rewards.context import StepContext
from rewards.types import Example, RewardResult, Score
from webapp.review.questions import Unit
from webapp.review.selection.types import Lead, ScoredGroup, ScoredReply, Selector, quoted
from workers.methods.advantages.group_relative import GroupRelative
from workers.types import TIE_TOLERANCE, Group, Prompt, Rollout, Turn

# Each reply that is tried costs a pass over its whole group.
_MOST_TRIED = 32


class Influence(Selector):
    """Overturns one verdict, or one term's yes or no, and works out the reward and the advantages again as training
    would. The influence is the mean change in advantage over the group, from the flip that moves the reward most.
    """

    name = "influence"
    title = "Influence"
    description = "One flipped verdict would change the group's advantages most."

    def leads(self, group: ScoredGroup, unit: Unit) -> list[Lead]:
        combine = combiner(group.reward)
        results = [RewardResult(reply.reward, dict(reply.terms)) for reply in group.replies]
        flips = []
        for position, reply in enumerate(group.replies):
            if reply.reward is not None and not reply.excluded:
                tried = [(combine({**reply.terms, name: score}), what) for name, score, what in _flips(group, reply)]
                moves = [(abs(new.value - reply.reward), new, what) for new, what in tried if new.value is not None]
                if moves:
                    flips.append((position, *max(moves, key=lambda move: move[0])))

        before, found = _advantages(group, results), []
        for position, _, result, what in sorted(flips, key=lambda flip: -flip[1])[:_MOST_TRIED]:
            after = _advantages(group, [*results[:position], result, *results[position + 1 :]])
            moved = math.fsum(abs(new - old) for new, old in zip(after, before, strict=True)) / len(before)
            if moved > TIE_TOLERANCE:
                why = (
                    f"If {what}, a reply's reward would go from {results[position].value:z.2f} to {result.value:z.2f} "
                    f"and its advantage from {before[position]:+z.2f} to {after[position]:+z.2f}. The group's "
                    f"advantages would move by {moved:.2f} on average."
                )
                found.append(Lead(position, moved / (1 + moved), why))
        return found


def _flips(group: ScoredGroup, reply: ScoredReply) -> Iterator[tuple[str, Score, str]]:
    """A term's name, its score once overturned, and that in words."""
    # An expert cannot overturn a length or a format, unless the reward is nothing else.
    disputable = [term for term in group.reward.terms if term.family != FORM] or group.reward.terms
    for term in disputable:
        score = reply.terms.get(term.name)
        if score and score.value is not None:
            for value, what in _overturned(term, score, score.value, group.example):
                yield term.name, replace(score, value=value), what


def _overturned(term: Component, score: Score, value: float, example: Example) -> Iterator[tuple[float | None, str]]:
    if not isinstance(term, RubricScore) or term.aggregation == "rar_implicit":
        if 0 <= value <= 1:
            yield float(value < 0.5), f"{quoted(term.name)} were {int(value < 0.5)} rather than {value:.2f}"
        return
    given = {verdict.criterion: verdict.probability or 0.0 for verdict in score.verdicts}
    criteria = [criterion for criterion in term.criteria_for(example) if criterion.text in given]
    counted = [given[each.text] if term.use_probabilities else decided(each, given[each.text]) for each in criteria]
    for at, criterion in enumerate(criteria):
        met = is_met(criterion, counted[at])
        flipped = aggregate(term.aggregation, criteria, [*counted[:at], float(not met), *counted[at + 1 :]])
        yield flipped, f"{quoted(criterion)} were {'not met' if met else 'met'} after all"


def _advantages(group: ScoredGroup, results: Sequence[RewardResult]) -> list[float]:
    rollouts = [
        Rollout([Turn([], reply.text, by_policy=True, sampler_logprobs=[])], result=result, excluded=reply.excluded)
        for reply, result in zip(group.replies, results, strict=True)
    ]
    groups, context = [Group(Prompt(0, group.example), [], rollouts)], StepContext()
    # Methods that look at turns, tokens or the model itself cannot be run again from scores.
    (GroupRelative() if group.estimator.card else group.estimator).assign(groups, context)
    for shaper in group.shapers:
        if not shaper.needs().policy:
            shaper.shape(groups, context)
    return [rollout.advantage for rollout in rollouts]
