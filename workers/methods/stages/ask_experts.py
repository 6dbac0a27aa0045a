from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal

from pydantic import Field

from rewards.refusals import Refusal
from rewards.registry import Needs
from rewards.types import Example
from workers.judgements import Asking, Question
from workers.methods.stages.asking import AsksExperts
from workers.methods.stages.bench import Bench
from workers.methods.stages.replies import is_cut_off
from workers.methods.stages.slot import ReadsData, Shape
from workers.rows import CHOSEN, COMPLETION, OPENAI_NAMES, REJECTED, by_prompt, prompt_key, text_in


class AskExperts(AsksExperts, ReadsData):
    """Sends experts a random sample of replies or pairs, and waits for their labels.

    Every prompt has an item before any has a second. A prompt that was answered in an earlier round is not sent again.
    """

    title = "Ask experts"
    product = "labels"

    kind: Literal["ask_experts"] = "ask_experts"
    budget: int = Field(200, title="Items each round", ge=1)
    task: Literal["correct", "prefer", "correct_and_prefer"] = Field(
        "prefer", title="Ask", description="Whether a single reply is correct, which of several is best, or both."
    )
    replies: int = Field(2, title="Replies to compare", description="At most, in one item.", ge=2, le=8)

    def needs(self) -> Needs:
        return Needs(one_of=(COMPLETION, CHOSEN, OPENAI_NAMES[CHOSEN]))

    def check(self, shape: Shape) -> None:
        if self.task == "correct":
            return
        has_pairs = bool(shape.columns & {REJECTED, OPENAI_NAMES[REJECTED]})
        has_one = shape.replies == 1 if COMPLETION in shape.columns else not has_pairs
        if has_one:
            raise Refusal(
                "Experts need two replies to compare, and this data has one to each prompt. "
                "Sample 4, or ask only whether a reply is correct.",
                "task",
            )

    def perform(self, bench: Bench) -> None:
        settled, groups = bench.asked_before(), by_prompt(bench.rows())
        fresh = [group for group in groups if prompt_key(group[0]) not in settled]
        bench.random.shuffle(fresh)
        items = [self._items(group, bench) for group in fresh]
        in_turn = [question for turn in zip_longest(*items) for question in turn if question]
        asking = Asking(self.task, self.guidelines, self.overlap, self.show_reference)
        judgements = bench.ask(in_turn[: self.budget], asking)

        bench.note("Items sent", len(judgements))
        bench.note("Items answered", sum(judgement is not None for judgement in judgements))
        if answered := len(groups) - len(fresh):
            bench.note("Prompts answered in an earlier round", answered)
        if lacking := items.count([]):
            bench.note(
                "Prompts with no reply" if self.task == "correct" else "Prompts with nothing to compare", lacking
            )

    def _items(self, group: Sequence[Example], bench: Bench) -> list[Question]:
        """All are single replies or all have several, since one queue cannot hold both."""
        rows = sorted(bench.random.sample(group, len(group)), key=is_cut_off)  # Whole replies go first.
        sampled = _differing([text_in(row, COMPLETION) for row in rows])
        pairs = [] if sampled else [_differing([text_in(row, CHOSEN), text_in(row, REJECTED)]) for row in rows]
        for pair in pairs:
            bench.random.shuffle(pair)
        if self.task == "correct":
            sets = [[text] for text in sampled or _differing([text for pair in pairs for text in pair])]
        else:
            slices = [sampled[start : start + self.replies] for start in range(0, len(sampled), self.replies)]
            sets = list({frozenset(texts): texts for texts in slices or pairs if len(texts) > 1}.values())
        return [Question(group[0], tuple(texts), "random", "Drawn at random.") for texts in sets]


def _differing(texts: Sequence[str | None]) -> list[str]:
    return list({text.strip(): text for text in texts if text and text.strip()}.values())
