import statistics
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from rewards.context import StepContext
from rewards.embedding_models import embedding_setting
from rewards.judges.prompting import fill, from_user, transcript
from rewards.judges.spec import Judge
from rewards.judges.term import NEEDS_A_CHAT_MODEL, CriteriaPerCall, JudgedComponent
from rewards.registry import ADVANCED, LONG_TEXT, Needs
from rewards.rubric_writing import appraisal, standing
from rewards.rubric_writing.appraisal import Draft
from rewards.rubric_writing.marking import Marker
from rewards.rubric_writing.reading import criteria_in
from rewards.types import RUBRIC, CompletionGroup, Score


class WrittenRubrics(JudgedComponent):
    """The reply's mean score under several rubrics that a second adapter writes for its prompt. The writer is trained
    too, to write rubrics that tell replies apart and help to improve them.

    It needs the recipe “GRPO with a second role”. By one rubric, a reply scores (earned − N) / (P − N), where P and N
    total the positive and the negative points. The writer sees only the prompt, and its reward is made of:

    - **Discrimination:** the population standard deviation of the group's scores.
    - **Diversity:** the mean cosine distance between the criteria, halved.
    - **Reflection:** the mean gain when the policy, greedily, revises each reply with the rubric before it.
    - **Similarity** to the example's own rubric, as the judge rates it, from 0 to 1.

    Self-supervised is the mean of the first three. Supervised is the mean of all four, and marks revisions by the
    example's own rubric. Base is 0.3 · discrimination + 0.6 · reflection − 0.1 · max(0, mean cosine − 0.8).

    A criterion is an item of a list, in words or JSON, or a line or a table's row with points. It has 1 point if none
    are given, and 10 at most. A rubric with no criterion gets the mode's lowest reward, and marks nothing.

    Each rubric is an addition to the run, and marks replies only while it is in effect. The writer is rewarded either
    way. Where none of a step's can be used, the example's latest ones in effect are, or else the fixed criteria: the
    example's own rubric, or failing that the fallback. Held-out answers, and replies outside a run, are always marked
    by the fixed criteria, so that scores compare as the writer changes.
    """

    title = "Rubrics from a trained writer"
    paper = "EvoRubrics, huangbaixiang100/EvoRubrics"
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["written_rubrics"] = "written_rubrics"
    judge: Judge = Field(Judge(), title="Judge")
    mode: Literal["self_supervised", "supervised", "base"] = Field(
        "self_supervised", title="The writer's reward", description="Supervised needs each example's own rubric."
    )
    rubrics: int = Field(4, title="Rubrics per prompt", description="The writer learns by comparing them.", ge=2, le=64)
    most_criteria: int = Field(8, title="Most criteria in a rubric", description="The rest are not read.", ge=1, le=50)
    fallback: tuple[str, ...] = Field(
        ("The reply answers what was asked.", "The reply gives specific, correct information."),
        title="Fallback criteria",
        description="For an example with no rubric of its own, when it is held out or no written rubric can be used.",
        min_length=1,
        json_schema_extra=LONG_TEXT,
    )
    replies_revised: int = Field(
        0,
        title="Replies revised with each rubric",
        description="For reflection. 0 is the whole group, and fewer costs less.",
        ge=0,
        json_schema_extra=ADVANCED,
    )
    embedder: str = embedding_setting("For how alike the criteria are.")
    use_probabilities: bool = Field(
        True,
        title="Count probabilities as they are",
        description="So that replies tie less often. Otherwise a verdict is cut at a half.",
        json_schema_extra=ADVANCED,
    )
    criteria_per_call: CriteriaPerCall = 1

    @field_validator("mode")
    @classmethod
    def _the_judge_can_compare_rubrics(cls, mode: Any, info: ValidationInfo) -> Any:
        if mode == "supervised" and (judge := info.data.get("judge")) and judge.kind == "entailment":
            raise ValueError(NEEDS_A_CHAT_MODEL)
        return mode

    @field_validator("fallback")
    @classmethod
    def _each_says_something(cls, fallback: tuple[str, ...]) -> tuple[str, ...]:
        if not all(map(str.strip, fallback)):
            raise ValueError("Say what to check, such as “The reply answers what was asked”.")
        return fallback

    def needs(self) -> Needs:
        return Needs(columns=frozenset({RUBRIC} if self.mode == "supervised" else ()), second_role=True)

    def most_calls(self, group: CompletionGroup) -> int:
        per_call = 1 if self.judge.is_local else self.criteria_per_call
        written, gold = (-(-count // per_call) for count in (self.most_criteria, len(group.example.rubric)))
        replies, revised = len(group.completions), len(group.completions[: self.replies_revised or None])
        if self.mode == "supervised":
            return self.rubrics * (replies * written + revised * gold + 1) + revised * gold
        return self.rubrics * (replies + revised) * written

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        marker = Marker(self.judge, context.ledger, self.use_probabilities, self.criteria_per_call)
        chosen: list[list[Draft]] = [[] for _ in groups]
        if context.training and context.second_role:
            written = zip(groups, self._write(groups, marker, context), strict=True)
            chosen = [new or standing.earlier_in_effect(one, context.additions, self.rubrics) for one, new in written]
        chosen = [drafts or [standing.fixed(one, self.fallback)] for one, drafts in zip(groups, chosen, strict=True)]
        appraisal.add_marks([draft for drafts in chosen for draft in drafts if not draft.marks], marker)
        return list(map(standing.mean_marks, chosen))

    def _write(self, groups: Sequence[CompletionGroup], marker: Marker, context: StepContext) -> list[list[Draft]]:
        """Has rubrics written, and rewards the writer. Returns those that may mark each group."""
        role, most = context.second_role, str(self.most_criteria)
        assert role
        asked = (fill("write_rubric", conversation=transcript(group.example.prompt), most=most) for group in groups)
        written = role.write([(group.index or 0, from_user(next(asked))) for group in groups], self.rubrics)
        drafts = [
            [Draft(group, criteria_in(text, self.most_criteria)) for text in texts.completions]
            for group, texts in zip(groups, written, strict=True)
        ]
        if readable := [draft for each in drafts for draft in each if draft.criteria]:
            self._appraise(readable, marker, role.policy_max_new_tokens, context)
        usable = []
        for texts, each in zip(written, drafts, strict=True):
            results = [draft.result(self.mode) for draft in each]
            role.reward(texts, results)
            usable.append(standing.newly_in_effect(each, results, context.additions))
            context.record("rubrics_readable", statistics.fmean(bool(draft.criteria) for draft in each))
            context.record("rubrics_fallen_back", float(not usable[-1]))
        return usable

    def _appraise(self, drafts: list[Draft], marker: Marker, max_new_tokens: int, context: StepContext) -> None:
        assert context.policy
        appraisal.add_marks(drafts, marker)
        appraisal.add_discrimination(drafts)
        appraisal.add_diversity(drafts, self.embedder)
        if by_gold := self.mode == "supervised":
            for draft in drafts:
                lacking = Score.unscored(f"This example has no “{RUBRIC}”.")
                draft.terms |= dict.fromkeys((appraisal.REFLECTION, appraisal.SIMILARITY), lacking)
            drafts = [draft for draft in drafts if standing.has_own_rubric(draft.group.example)]
            appraisal.add_similarity(drafts, marker)
        revised = self.replies_revised or None
        appraisal.add_reflection(drafts, context.policy, max_new_tokens, marker, revised, by_gold=by_gold)
