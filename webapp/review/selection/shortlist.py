"""From the selectors' leads to items that could be queued."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from rewards.types import Example
from webapp.review.draws import replies_in
from webapp.review.questions import Unit
from webapp.review.selection.consistency import SelfConsistency
from webapp.review.selection.disagreement import TermDisagreement
from webapp.review.selection.influence import Influence
from webapp.review.selection.types import ScoredGroup, ScoredReply, Selector
from webapp.review.selection.uncertainty import JudgeUncertainty

SELECTORS: Mapping[str, Selector] = {
    selector.name: selector for selector in (SelfConsistency(), JudgeUncertainty(), TermDisagreement(), Influence())
}

# A live queue waits until this many items are due. Chosen one at a time, each is the best of too few groups.
ITEMS_CHOSEN_TOGETHER = 4

_EMBEDDED_CHARACTERS = 1000

Wording = tuple[tuple[str, ...], frozenset[str]]  # Of a prompt's messages, and of the replies shown with it.


@dataclass(frozen=True)
class Candidate:
    group: int  # Its index among those searched.
    positions: tuple[int, ...]
    selector: str
    score: float
    why: str
    text: str  # What stands for it when it is embedded.


def shortlist(
    groups: Sequence[ScoredGroup],
    selectors: Sequence[str],
    unit: Unit,
    count: int,
    queued: Mapping[int, Collection[int]] | None = None,
    seed: object = 0,
    asked: Collection[Wording] = (),
) -> list[Candidate]:
    """Up to `count`, with the selectors taking turns. `queued` holds the positions that a group has given already.

    Each selector takes its best from every group before a second from any. No reply's words come twice from a group,
    and nothing comes that reads exactly like another or like one `asked` before, as when a prompt comes round again.
    """
    taken = {
        index: {groups[index].replies[at].text.strip() for at in positions}
        for index, positions in (queued or {}).items()
    }
    turns = [iter(_ranked(groups, SELECTORS[name], unit, taken, seed)) for name in selectors]
    wordings = set(asked)

    def is_new(candidate: Candidate) -> bool:
        group = groups[candidate.group]
        prompt, words = wording(group.example, [group.replies[at].text for at in candidate.positions])
        seen = taken.setdefault(candidate.group, set())
        fresh = seen.isdisjoint(words) and (prompt, words) not in wordings
        if fresh:
            seen |= words
            wordings.add((prompt, words))
        return fresh

    in_turn = filter(None, chain.from_iterable(zip_longest(*(filter(is_new, turn) for turn in turns))))
    return [candidate for _, candidate in zip(range(count), in_turn, strict=False)]


def wording(example: Example, replies: Sequence[str]) -> Wording:
    return tuple(message.content for message in example.prompt), frozenset(map(str.strip, replies))


def embedded_text(prompt: str, replies: Sequence[str]) -> str:
    each = _EMBEDDED_CHARACTERS // len(replies)
    return "\n".join([prompt[-_EMBEDDED_CHARACTERS:], *(reply[:each] for reply in replies)])


def _ranked(
    groups: Sequence[ScoredGroup], selector: Selector, unit: Unit, taken: Mapping[int, Collection[str]], seed: object
) -> list[Candidate]:
    found = []
    for index, group in enumerate(groups):
        for lead in selector.leads(group, unit):
            positions = shown_together(group.replies, lead.position, lead.rival, unit)
            texts = [group.replies[at].text for at in positions]
            if positions and not any(text.strip() in taken.get(index, ()) for text in texts):
                text = embedded_text(group.example.prompt[-1].content, texts)
                found.append(Candidate(index, positions, selector.name, lead.score, lead.why, text))
    random.Random(f"{seed}/{selector.name}").shuffle(found)  # So that ties do not all go to the earliest step.
    found.sort(key=lambda candidate: -candidate.score)
    given: Counter[int] = Counter()

    def place_in_group(candidate: Candidate) -> int:
        given[candidate.group] += 1
        return given[candidate.group]

    return sorted(found, key=place_in_group)


def shown_together(replies: Sequence[ScoredReply], position: int, rival: int | None, unit: Unit) -> tuple[int, ...]:
    """A reply with its rival, and then those nearest to it in reward. Empty if there is nothing to compare."""
    own = replies[position]

    def distance(at: int) -> tuple[bool, bool, bool, float]:
        same_words = replies[at].text.strip() == own.text.strip()
        return at != position, same_words, at != rival, abs((replies[at].reward or 0) - (own.reward or 0))

    chosen = sorted(range(len(replies)), key=distance)[: replies_in(unit, len(replies))]
    if unit != "reply" and len({replies[at].text.strip() for at in chosen}) < 2:
        return ()
    return tuple(sorted(chosen))


def selector_title(name: str) -> str:
    """A pipeline chooses items by rules of its own, which go by their names."""
    return SELECTORS[name].title if name in SELECTORS else name.replace("_", " ").capitalize()
