"""Labels as training data: preference pairs and SFT rows. Held-out prompts are in neither."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, filterfalse, groupby, permutations, product
from statistics import fmean
from typing import Any

from webapp.models import Split
from webapp.queries.label_scope import Scope, in_batches
from webapp.queries.labelled import Labelled, labelled
from webapp.review.marks import Mark, majority
from webapp.review.preferences import Pair, consistent

_ROUNDING = 1e-9


def preference_rows(scope: Scope) -> Iterator[dict[str, Any]]:
    for items in _by_prompt(scope):
        marks = _joint_marks(items)
        ranked, tied = _from_rankings(items)
        decided = _from_marks(items, marks)
        # Correctness decides, whatever the rankings say.
        overruled = {order for pair in decided for order in (pair, pair[::-1])}
        ranked, tied = ([pair for pair in pairs if pair not in overruled] for pairs in (ranked, tied))
        preferred = [*decided, *ranked, *_from_scores(items), *_corrections(items), *_over_wrong(items, marks)]
        for better, worse in consistent((pair for pair in preferred if marks.get(pair[0]) is not False), tied):
            if better.strip() and better.strip() != worse.strip():
                yield {"prompt": items[0].item.prompt, "chosen": [_reply(better)], "rejected": [_reply(worse)]}


def sft_rows(scope: Scope) -> Iterator[dict[str, Any]]:
    for items in _by_prompt(scope):
        votes: dict[str, list[bool]] = defaultdict(list)
        for each in items:
            votes[each.replies[0].text] += _passes(each)
            for text, mark in _marks(each):
                votes[text].append(mark)
        is_right = {text: fmean(given) > 0.5 for text, given in votes.items() if given}
        marks = _joint_marks(items)
        corrections = [correction for correction, _ in _corrections(items)]
        corrections += [text for each in items for text in _own_replies(each, marks)]
        for text in dict.fromkeys([*is_right, *corrections]):
            if is_right.get(text, True) and text.strip():
                yield {"messages": [*items[0].item.prompt, _reply(text)]}


def _by_prompt(scope: Scope) -> Iterator[list[Labelled]]:
    """Duplicates and contradictions can only be among the items of one prompt."""
    prompts: dict[int, int] = {}
    first_with: dict[bytes, int] = {}
    for pk, prompt in scope.items().exclude(group__split=Split.HELD_OUT).values_list("pk", "prompt").iterator():
        if any(message["content"].strip() for message in prompt):
            digest = hashlib.sha256(json.dumps(prompt, sort_keys=True).encode()).digest()
            prompts[pk] = first_with.setdefault(digest, pk)

    def prompt_of(each: Labelled) -> int:
        return prompts[each.item.pk]

    batches = in_batches(sorted(prompts, key=prompts.__getitem__))
    in_order = (each for batch in batches for each in sorted(labelled(batch), key=prompt_of))
    return (list(items) for _, items in groupby(filterfalse(_compares_episodes, in_order), prompt_of))


def _compares_episodes(each: Labelled) -> bool:
    """Each of its replies is then a transcript, which would teach a model to write the other side's words."""
    return len(each.replies) > 1 and any(reply.rollout and len(reply.rollout.turns) > 1 for reply in each.replies)


def _from_rankings(items: Sequence[Labelled]) -> tuple[list[Pair], list[Pair]]:
    """Those that more than half of the rankings prefer, and those that are left with no winner."""
    wins, compared = Counter[Pair](), Counter[Pair]()
    for each in items:
        for label in each.deciding:
            for (one, place), (other, its) in permutations(zip(each.replies, label.answers.ranks, strict=False), 2):
                compared[one.text, other.text] += 1
                wins[one.text, other.text] += place < its
    preferred = dict.fromkeys(pair for pair, count in compared.items() if 2 * wins[pair] > count)
    return list(preferred), [pair for pair in compared if pair not in preferred and pair[::-1] not in preferred]


def _marks(each: Labelled) -> Iterator[tuple[str, bool]]:
    """Each expert's word on each reply of a pair or a group."""
    for label in each.deciding:
        given = zip(each.replies, label.answers.correct_replies, strict=False)
        yield from ((reply.text, mark) for reply, mark in given if mark is not None)


def _joint_marks(items: Sequence[Labelled]) -> dict[str, Mark]:
    votes: dict[str, list[bool]] = defaultdict(list)
    for text, mark in (found for each in items for found in _marks(each)):
        votes[text].append(mark)
    return {text: majority(given) for text, given in votes.items()}


def _from_marks(items: Sequence[Labelled], marks: Mapping[str, Mark]) -> list[Pair]:
    shown = ((one.text, other.text) for each in items for one, other in permutations(each.replies, 2))
    return [(one, other) for one, other in shown if marks.get(one) and marks.get(other) is False]


def _own_replies(each: Labelled, marks: Mapping[str, Mark]) -> list[str]:
    """What experts wrote for a pair or a group, unless most found one of its replies correct."""
    if len(each.replies) == 1 or any(marks.get(reply.text) for reply in each.replies):
        return []
    return [label.answers.correction for label in each.deciding if label.answers.correct_replies]


def _over_wrong(items: Sequence[Labelled], marks: Mapping[str, Mark]) -> Iterator[Pair]:
    for each in items:
        wrong = [reply.text for reply in each.replies if marks.get(reply.text) is False]
        yield from product(filter(str.strip, _own_replies(each, marks)), wrong)


def _from_scores(items: Sequence[Labelled]) -> Iterator[Pair]:
    """Scores are compared only on one scale, and within one group. An import's groups are its prompts."""
    groups: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for each in items:
        if (score := each.expert_score()) is not None:
            questions, criteria = each.item.queue.questions, [criterion.text for criterion in each.item.criteria]
            groups[each.item.group_id, questions.measure, *criteria][each.replies[0].text].append(score)
    for scores in groups.values():
        best_first = sorted(((fmean(given), text) for text, given in scores.items()), key=lambda each: -each[0])
        yield from (
            (better, worse) for (high, better), (low, worse) in combinations(best_first, 2) if high - low > _ROUNDING
        )


def _corrections(items: Sequence[Labelled]) -> Iterator[Pair]:
    """Not of a reply that half of its experts or more found correct."""
    for each in items:
        given = [label.answers.correct for label in each.deciding if label.answers.correct is not None]
        if len(each.replies) == 1 and (not given or fmean(given) < 0.5):
            corrections = (label.answers.correction for label in each.deciding)
            yield from ((text, each.replies[0].text) for text in corrections if text.strip())


def _passes(each: Labelled) -> list[bool]:
    """Each expert's “correct” or, where that is not asked, full marks."""
    if each.item.queue.questions.correctness:
        return [label.answers.correct for label in each.deciding if label.answers.correct is not None]
    scores = (each.expert_score([label]) for label in each.deciding)
    return [score > 1 - _ROUNDING for score in scores if score is not None]


def _reply(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}
