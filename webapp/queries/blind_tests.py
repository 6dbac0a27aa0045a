"""The pairs that experts could be asked about, and what they preferred."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from django.db.models import Q, QuerySet

from webapp.models import BlindTest, Label, LabelKind, Stream
from webapp.queries.answer_sets import Answered, AnswerSet
from webapp.queries.assignments import unfinished_items
from webapp.queries.pairing import Pair, Pairing
from webapp.statistics.differences import FEWEST_CHANGES, Verdict, verdict_on
from webapp.statistics.means import share_of
from webapp.statistics.resampling import Estimate
from webapp.text import storable

_TIE = 0.5


@dataclass(frozen=True)
class Pool:
    """Of the examples that both models answered. Where one has several answers, its first stands for it."""

    differing: list[Pair]
    identical: int


@dataclass(frozen=True)
class WinRate:
    """The second model's. A pair counts once, as the mean of its experts' choices, and a tie is half a win."""

    test: BlindTest
    rate: Estimate
    wins: int
    ties: int
    losses: int
    declined: int  # Pairs on which every expert so far passed.
    sent: int
    finished: int
    verdict: Verdict

    @property
    def with_identical(self) -> Estimate:
        """Over all the examples, where those with identical answers are ties."""
        share = 1 - self.test.identical / self.test.paired
        value, low, high = (
            None if figure is None else _TIE + (figure - _TIE) * share
            for figure in (self.rate.value, self.rate.low, self.rate.high)
        )
        return replace(self.rate, value=value, low=low, high=high)

    @property
    def is_too_early(self) -> bool:
        return self.wins + self.losses < FEWEST_CHANGES


def pool_of(pairing: Pairing) -> Pool:
    first, second = _digests(pairing.first), _digests(pairing.second)
    paired = [pair for pair in pairing.pairs if pair.first_index in first and pair.second_index in second]
    # An example that a dataset holds twice, answered alike both times, is one question for an expert.
    distinct = {(first[pair.first_index], second[pair.second_index]): pair for pair in paired}
    differing = [pair for ((_, one), (_, other)), pair in distinct.items() if one != other]
    return Pool(differing, len(distinct) - len(differing))


def _digests(side: AnswerSet) -> dict[int | None, tuple[bytes, bytes]]:
    """Of each example's prompt and of its answer, so that the texts need not all be held at once."""
    return {
        each.index: (_digest(repr([message["content"] for message in each.prompt])), _digest(shown_answer(each)))
        for each in side.answered(side.rewards().keys())
        if _written(each)
    }


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _written(answered: Answered) -> list[str]:
    """A request that an endpoint failed is stored as an empty, unscored answer. It is no answer, and so no loss."""
    return [each["text"] for each in answered.answers if each["text"] or each["reward"] is not None]


def shown_answer(answered: Answered) -> str:
    """Without the space around it, which an expert cannot judge and could learn to tell a model by."""
    text: str = storable(_written(answered)[0])
    return text.strip()


def blind_tests_of(first: AnswerSet, second: AnswerSet) -> QuerySet[BlindTest]:
    either_way = Q(first=first.key, second=second.key) | Q(first=second.key, second=first.key)
    return BlindTest.objects.filter(either_way).select_related("queue")


def win_rate(test: BlindTest) -> WinRate:
    """From blind first labels. Repeats and gold items check the experts, and an adjudicator is not blind."""
    items = test.queue.items.filter(stream=Stream.TARGETED, gold__isnull=True)
    labels = Label.objects.current().filter(item__in=items, kind=LabelKind.FIRST, blind=True)
    choices: dict[int, list[float]] = defaultdict(list)
    for label in labels.only("item", "definition"):
        given, ranks = choices[label.item_id], label.answers.ranks
        if len(ranks) == 2 and not label.answers.declined:
            given.append(_TIE if ranks[0] == ranks[1] else float(ranks[1] < ranks[0]))
    shares = [fmean(given) for given in choices.values() if given]
    rate, sent = share_of(shares), items.count()
    return WinRate(
        test,
        rate,
        wins=sum(share > _TIE for share in shares),
        ties=shares.count(_TIE),
        losses=sum(share < _TIE for share in shares),
        declined=len(choices) - len(shares),
        sent=sent,
        finished=sent - unfinished_items(test.queue).filter(stream=Stream.TARGETED).count(),
        verdict=verdict_on(shares, rate, even=_TIE),
    )
