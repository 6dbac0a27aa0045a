from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.answers.plain import plain_answer
from rewards.component import REWRITING
from rewards.context import StepContext
from rewards.embedding_models import embedding_setting
from rewards.judges.asking import ask
from rewards.judges.relations import Related, relation_question
from rewards.judges.spec import Judge
from rewards.judges.term import JudgedComponent, all_at_once
from rewards.judges.types import Answer, JudgeFailure
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, Needs
from rewards.rewriting import source_setting, text_in
from rewards.sentences import sentences_of
from rewards.templates import MissingFromExample
from rewards.types import Completion, CompletionGroup, Example, Score

_MOST_SENTENCES, _MOST_REWRITTEN = 48, 144
_SHOWN = 120

Pairs = list[tuple[str, str]]  # Each sentence of the original, and what became of it.


class MeaningKept(JudgedComponent):
    """Whether a rewrite says what the original said, sentence by sentence, from 0 to 1.

    Each sentence of the reply goes to the original's sentence that is nearest by BERTScore, so one may be split into
    several, and whatever is invented counts against its neighbour. A sentence that gets none is paired with the reply's
    nearest. A pair scores 1 if each side follows from the other, 0.5 if only one does, and otherwise 0. The score is
    the mean over the original's sentences, so two that are merged into one usually earn 0.5 each.

    It costs two calls a sentence. Beyond 48 sentences, neighbours are joined. An empty reply scores 0. A copy scores 1,
    so pair it with a term that asks for change.
    """

    title = "Meaning kept"
    family = REWRITING
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["meaning_kept"] = "meaning_kept"
    judge: Judge = Field(Judge(), title="Judge", description="A local entailment model, or a chat model.")
    source: str = source_setting()
    model: str = embedding_setting("For BERTScore.")
    threshold: float = Field(
        0.5,
        title="Least probability",
        description="For one side to follow from the other.",
        gt=0,
        le=1,
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.source}))

    def most_calls(self, group: CompletionGroup) -> int:
        sentences = sentences_of(group.example.column(self.source) or "", _MOST_SENTENCES)
        return 2 * len(sentences) * super().most_calls(group)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            aligned = [self._aligned(*rollout) for rollout in rollouts]
            changed = [pair for pairs in aligned if isinstance(pairs, list) for pair in pairs if pair[0] != pair[1]]
            ways = list(dict.fromkeys(way for one, other in changed for way in ((one, other), (other, one))))
            answers = ask(
                self.judge, [relation_question(*way, Related("supported", 1)) for way in ways], context.ledger
            )
            known = dict(zip(ways, answers, strict=True))
            return [self._scored(pairs, known) if isinstance(pairs, list) else pairs for pairs in aligned]

        return all_at_once(groups, score)

    def _aligned(self, example: Example, completion: Completion) -> Pairs | Score:
        try:
            source = text_in(example, self.source)
            originals = sentences_of(source, _MOST_SENTENCES) or [source]
            if not (written := sentences_of(plain_answer(completion), _MOST_REWRITTEN)):
                return Score(0.0, "The reply has no sentence.")
            table = local_models.bert_scores(self.model, originals, written)
        except (MissingFromExample, Refusal) as error:
            return Score.unscored(str(error))
        homes = [column.index(max(column)) for column in zip(*table, strict=True)]
        pairs = []
        for at, (original, row) in enumerate(zip(originals, table, strict=True)):
            own = [sentence for sentence, home in zip(written, homes, strict=True) if home == at]
            pairs.append((original, " ".join(own) or written[row.index(max(row))]))
        return pairs

    def _scored(self, pairs: Pairs, known: dict[tuple[str, str], Answer | JudgeFailure]) -> Score:
        values = []
        for one, other in pairs:
            answers = [] if one == other else [known[one, other], known[other, one]]
            if failures := [answer for answer in answers if isinstance(answer, JudgeFailure)]:
                return Score.unscored(str(failures[0]))
            values.append(1 - sum(isinstance(each, Answer) and each.value < self.threshold for each in answers) / 2)
        counts = f"Sentences kept: {values.count(1)} both ways, {values.count(0.5)} one way, {values.count(0)} neither."
        original, became = pairs[values.index(min(values))]
        worst = f" “{original[:_SHOWN]}” became “{became[:_SHOWN]}”" if min(values) < 1 else ""
        return Score(fmean(values), counts + worst)
