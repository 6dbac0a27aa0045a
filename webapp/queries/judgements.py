"""The experts' joint answer to one item, as a pipeline's stages read it."""

from collections.abc import Sequence

from webapp.queries.labelled import Labelled
from webapp.review.answers import Answers
from webapp.review.marks import majority, places
from workers.judgements import Judgement


def judgement_of(each: Labelled) -> Judgement:
    """Each part is its own majority, so where experts differ, `ranks` need not follow from `correct`."""
    given, count = [label.answers for label in each.deciding], len(each.replies)
    marks = [(answers.correct,) if count == 1 else answers.correct_replies for answers in given]
    return Judgement(
        correct=tuple(majority(own[at] for own in marks if own) for at in range(count)),
        ranks=_joint_ranks(given, count),
        correction=next((answers.correction for answers in given if answers.correction.strip()), ""),
        item=each.item.pk,
    )


def _joint_ranks(given: Sequence[Answers], count: int) -> tuple[int, ...]:
    """One reply beats another if more than half of the rankings say so. The fewer defeats, the better the place."""
    rankings = [answers.ranks for answers in given if answers.ranks]
    if not rankings:
        return ()

    def beats(one: int, other: int) -> bool:
        return 2 * sum(ranks[one] < ranks[other] for ranks in rankings) > len(rankings)

    return places([sum(beats(other, at) for other in range(count)) for at in range(count)])
