import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.criteria import Criterion, Verdict
from rewards.judges.prompting import Case
from rewards.judges.spec import Judge
from rewards.judges.term import JudgedComponent
from rewards.judges.types import Question
from rewards.judges.verdicts import Sheet, calls_about, question_about, verdicts_on
from rewards.registry import ADVANCED
from rewards.sentences import sentences_of
from rewards.tactics import EMPATHY, Tactics, description_of, name_of
from rewards.types import Completion, CompletionGroup, Example, Message, Score

_MOST_SENTENCES = 24
_GUIDELINES = "The reply below is one sentence from a longer turn. Go by what that sentence itself does."


class TacticNovelty(JudgedComponent):
    """How far the tactics of the reply, such as advising or asking, differ from those of the assistant's previous turn.

    A judge or an entailment model says which tactics each sentence uses. Adding `smoothing` to each tactic's count
    gives distributions Q for the reply and P for the last assistant message of the prompt. `novelty` is
    min(KL(Q‖P), `cap`). On a first turn, P is even. `entropy` is instead that of the reply's own unsmoothed counts,
    and rewards a mix within the turn. Both are in nats, and 0 for a reply with no tactic. Two terms with the same judge
    and tactics share their calls through the cache.

    An endpoint takes one call for each sentence, and a local model one pass for each sentence and tactic. Beyond 24
    sentences, neighbours are joined. Saying one new thing many times scores high, so combine it with a term for
    quality, each through `group_scaled`.
    """

    title = "Tactic novelty"
    paper = "MINT, github.com/honglizhan/mint-empathy"
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["tactic_novelty"] = "tactic_novelty"
    judge: Judge = Field(Judge(), title="Judge", description="A local entailment model, or a chat model.")
    tactics: Tactics = Field(
        EMPATHY, title="Tactics", description="Each is a name, a colon, and what a sentence that uses it does."
    )
    measure: Literal["novelty", "entropy"] = Field(
        "novelty", title="Measure", description="Novelty is against the previous turn; entropy is within the reply."
    )
    threshold: float = Field(
        0.5,
        title="Threshold",
        description="The probability from which a sentence uses a tactic.",
        gt=0,
        lt=1,
        json_schema_extra=ADVANCED,
    )
    smoothing: float = Field(
        0.1, title="Smoothing", description="Added to each tactic's count.", gt=0, json_schema_extra=ADVANCED
    )
    cap: float = Field(5.0, title="Highest novelty", description="In nats.", gt=0, json_schema_extra=ADVANCED)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        turns = [self._turns(group) for group in groups]
        sheets = [sheet for each in turns for turn in each for sheet in turn]
        verdicts = iter(verdicts_on(self.judge, sheets, context.ledger, per_call=len(self.tactics)))
        counted = [[self._counted([next(verdicts) for _ in turn]) for turn in each] for each in turns]
        return [[self._scored(reply, previous) for reply in replies] for previous, *replies in counted]

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        sheets = {(sheet.case.reply, len(sheet.case.prompt)): sheet for turn in self._turns(group) for sheet in turn}
        return [
            question_about(self.judge, sheet, places)
            for sheet in sheets.values()
            for places in calls_about(self.judge, sheet.criteria, len(self.tactics))
        ]

    def most_calls(self, group: CompletionGroup) -> int:
        return len(self.questions(group))

    def _turns(self, group: CompletionGroup) -> list[list[Sheet]]:
        """The sentences of the previous turn, and then those of each reply."""
        example = group.example
        spoken = [at for at, turn in enumerate(example.prompt) if turn.role == "assistant" and turn.content.strip()]
        previous = []
        if spoken and self.measure == "novelty":
            before, last = example.prompt[: spoken[-1]], example.prompt[spoken[-1]]
            previous = self._sheets(example, before, Completion(last.content))
        return [previous, *(self._sheets(example, example.prompt, reply) for reply in group.completions)]

    def _sheets(self, example: Example, prompt: Sequence[Message], turn: Completion) -> list[Sheet]:
        criteria = [Criterion(text=description_of(tactic), points=1) for tactic in self.tactics]
        return [
            Sheet(example, turn, Case(prompt, sentence, guidelines=_GUIDELINES), criteria)
            for sentence in sentences_of(turn.answer, _MOST_SENTENCES)
        ]

    def _counted(self, sentences: list[list[Verdict]]) -> Counter[str] | Score:
        counts: Counter[str] = Counter()
        for verdicts in sentences:
            for tactic, verdict in zip(self.tactics, verdicts, strict=True):
                if verdict.probability is None:
                    return Score.unscored(verdict.explanation)
                counts[name_of(tactic)] += verdict.probability >= self.threshold
        return +counts

    def _scored(self, reply: Counter[str] | Score, previous: Counter[str] | Score) -> Score:
        if isinstance(previous, Score):
            return Score.unscored(f"The previous turn could not be tagged. {previous.explanation}")
        if isinstance(reply, Score):
            return reply
        if not reply:
            return Score(0.0, "It uses none of the tactics.")
        if self.measure == "entropy":
            entropy = sum(count / reply.total() * math.log(reply.total() / count) for count in reply.values())
            return Score(entropy, f"It uses {_listed(reply)}.")
        shares = zip(self._shares(reply), self._shares(previous), strict=True)
        divergence = math.fsum(now * math.log(now / before) for now, before in shares)
        explanation = f"It uses {_listed(reply)}. The previous turn used {_listed(previous) or 'none'}."
        return Score(min(max(divergence, 0.0), self.cap), explanation)

    def _shares(self, counts: Counter[str]) -> list[float]:
        total = counts.total() + self.smoothing * len(self.tactics)
        return [(counts[name_of(tactic)] + self.smoothing) / total for tactic in self.tactics]


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.most_common())
