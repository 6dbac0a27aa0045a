"""An evaluation in which an endpoint answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from rewards.context import StepContext
from rewards.judges.endpoint import CHARACTERS_A_TOKEN
from rewards.judges.served_model import ServedModel
from rewards.judges.types import JudgeFailure, Reply
from rewards.types import Completion, RewardResult, Score
from workers.engine.assessment import Assessment
from workers.events import Event, Notice
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.journal import Journal
from workers.metrics import rollout_metrics
from workers.types import Group, Prompt, Rollout, Turn


@dataclass
class _Served(Rollout):
    """Its tokens are not known, only perhaps their number."""

    counted: int | None = None

    @property
    def policy_token_count(self) -> int:
        return -(-len(self.turns[0].text) // CHARACTERS_A_TOKEN) if self.counted is None else self.counted

    @property
    def completion(self) -> Completion:
        return replace(super().completion, token_count=self.counted)


class ServedAssessment(Assessment):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert self._objective.endpoint
        self._endpoint = self._objective.endpoint
        self._setup = {"Endpoint": str(self._endpoint), "Packages": f"gradeloop {version('gradeloop')}"}
        self._unanswered: list[tuple[Prompt, str]] = []

    def _fits(self, index: int) -> bool:
        return True

    def _draw(self, prompts: Sequence[Prompt], count: int, context: StepContext) -> list[Group]:
        asked = [prompt for prompt in prompts for _ in range(count)]
        groups: dict[int, Group] = {}
        for prompt, answer in zip(asked, self._answers(asked), strict=True):
            if isinstance(answer, Reply):
                _group_of(prompt, groups).rollouts.append(_rollout(answer, RewardResult(None, {})))
            else:
                self._unanswered.append((prompt, answer))
        return list(groups.values())

    def _answers(self, asked: Sequence[Prompt]) -> list[Reply | str]:
        model = ServedModel(self._endpoint, self._spending.ledger)
        sampling = {"temperature": self._objective.temperature, "max_tokens": self._spec.max_new_tokens}
        try:
            answers = model.answers([prompt.example.prompt for prompt in asked], sampling)
        except JudgeFailure as failure:
            raise RunFailure(str(failure), "Mend the cause, then resume.") from None
        finally:
            self._spending.settle()
        if model.refuses_temperature:
            self._events.append(Notice(text="The endpoint takes no temperature, so it answers at its own."))
        if any(isinstance(answer, Reply) and answer.token_count is None for answer in answers):
            self._events.append(Notice(text="The endpoint does not count tokens, so lengths are estimates."))
        return answers

    def _do_step(self, positions: range) -> tuple[dict[str, float], list[Group]]:
        """What the endpoint did not answer joins in after the scoring, or it would be scored as an empty answer."""
        assert self._job.reward
        self._unanswered = []
        metrics, scored = super()._do_step(positions)
        groups = {group.prompt.index: group for group in scored}
        for prompt, reason in self._unanswered:
            terms = {term.name: Score.unscored(reason) for term in self._job.reward.terms}
            _group_of(prompt, groups).rollouts.append(_rollout(Reply(), RewardResult(None, terms, reason)))
        whole = [groups[index] for index in sorted(groups)]
        return metrics | rollout_metrics(whole), whole


def _group_of(prompt: Prompt, groups: dict[int, Group]) -> Group:
    return groups.setdefault(prompt.index, Group(prompt, [], []))


def _rollout(reply: Reply, result: RewardResult) -> Rollout:
    turn = Turn([], reply.text, by_policy=True, sampler_logprobs=[], ended=not reply.cut_off)
    return _Served([turn], reply.cut_off, result, counted=reply.token_count)
