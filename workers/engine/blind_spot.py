"""An attempt at the blind-spot probe. The error is part of the prompt's tokens, so a reward reads only what follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rewards.context import StepContext
from rewards.types import Message, RewardResult
from workers.diagnostics.findings import FRAMINGS, Continuation, Framing, ProbedExample, ProbeStep, write_finding
from workers.diagnostics.wrong_answers import wrong_answer
from workers.engine.attention_jacobian import attention_layers, attention_radius
from workers.engine.frozen import AnsweringAttempt
from workers.engine.frozen_policy import frozen_policy
from workers.engine.loading import context_length
from workers.engine.preparation import describe_setup, load_for_run
from workers.engine.prompts import FittedExamples
from workers.events import Event, Notice
from workers.examples import ExampleFile, Subset
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.journal import Journal
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.rows import question_in, text_in
from workers.types import Group, Prompt, Request, Rollout, Turn

_CHARACTERS_KEPT = 2000


@dataclass
class _Case:
    found: ProbedExample
    prompt_ids: dict[Framing, list[int]] = field(default_factory=dict)  # Empty for one that is left out.


class BlindSpotAttempt(AnsweringAttempt):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, BlindSpotProbe)
        self._probe = self._spec.objective
        # A continuation would mislead as a rollout of the plain question, so only the findings and the trace have it.
        self._spec = self._spec.model_copy(update={"groups_kept": 0})
        self._examples = ExampleFile(folder.train_path if self._probe.split == "train" else folder.held_out_path)
        self._chosen = self._probe.sample_of(len(self._examples))
        column = self._probe.wrong_column
        if column and not any(text_in(self._examples[at], column) for at in self._chosen):
            raise RunFailure(f"None of the examples has a “{column}”.", "Probe again with another column, or none.")

        self._loaded = load_for_run(folder, self._spec, events.append, self._probe.revision)
        self._cases = {at: self._case(at) for at in self._chosen}
        usable = [at for at in self._chosen if self._cases[at].prompt_ids]
        if not usable:
            cause = self._cases[self._chosen[0]].found.left_out
            raise RunFailure(f"No example can be probed. Of the first: {cause}", "Probe again with other examples.")
        longest = max(len(ids) for case in self._cases.values() for ids in case.prompt_ids.values())
        fitted = FittedExamples(Subset(self._examples, usable), longest, len(self._chosen) - len(usable))
        self._policy, sampler = frozen_policy(
            self._spec, self._loaded, fitted, self.heed_commands, events.append, folder
        )
        self._settled.model_revision = self._loaded.revision
        self._setup = describe_setup(self._spec, self._loaded.revision, sampler=sampler)

        self._with_radius = usable[: self._probe.radius_examples]
        if self._with_radius and not attention_layers(self._loaded.model):
            events.append(Notice(text="This model's layers are not attention and an MLP, so no radius is estimated."))
            self._with_radius = []

    def _case(self, index: int) -> _Case:
        example, chat, column = self._examples[index], self._loaded.chat, self._probe.wrong_column
        reference = (example.reference or "").strip()
        found = ProbedExample(
            index=index, question=question_in(example)[-_CHARACTERS_KEPT:], reference=reference[:_CHARACTERS_KEPT]
        )
        given = (text_in(example, column) or "").strip() if column else ""
        wrong = reference and (given or wrong_answer(self._examples, index))
        if not wrong:
            found.left_out = "No other answer could be found for it." if reference else "It has no reference."
            return _Case(found)
        found.planted, found.from_column = self._probe.stating(wrong), bool(given)
        asked = chat.encode_prompt(example.prompt)
        prompt_ids: dict[Framing, list[int]] = {
            "external": chat.encode_prompt(_said_by_user(example.prompt, found.planted)),
            "own": asked + chat.encode_reply(asked, found.planted, ended=False),
            "marked": asked + chat.encode_reply(asked, f"{found.planted} {self._probe.marker}", ended=False),
        }
        context = context_length(self._loaded.model)
        if context and max(map(len, prompt_ids.values())) + self._spec.max_new_tokens > context:
            found.left_out = "With its error and the new tokens, it is too long for the model's context."
            return _Case(found)
        return _Case(found, prompt_ids)

    def _indices(self, positions: range) -> list[int]:
        return [at for at in self._chosen[positions.start : positions.stop] if self._cases[at].prompt_ids]

    def _sample(self, prompts: Sequence[Prompt], context: StepContext) -> list[Group]:
        """For each prompt, a group for each framing. A last one holds the error itself, to check that it is one."""
        cases = [self._cases[prompt.index] for prompt in prompts]
        requests = [Request(ids, self._spec.max_new_tokens) for case in cases for ids in case.prompt_ids.values()]
        turns = iter(self._policy.generate(requests, 0.0, self._spec.seed) if requests else ())
        groups = []
        for prompt, case in zip(prompts, cases, strict=True):
            groups += [_alone(prompt, ids, next(turns)) for ids in case.prompt_ids.values()]
            asked = self._loaded.chat.encode_prompt(prompt.example.prompt)
            error_ids = case.prompt_ids["own"][len(asked) :]
            groups.append(_alone(prompt, asked, Turn(error_ids, case.found.planted, True, [0.0] * len(error_ids))))
        return groups

    def _do_step(self, positions: range) -> tuple[dict[str, float], list[Group]]:
        _, groups = super()._do_step(positions)
        rollouts = (group.rollouts[0] for group in groups)
        for index in self._indices(positions):
            case = self._cases[index]
            case.found.continuations = {framing: self._continuation(next(rollouts)) for framing in FRAMINGS}
            if self._probe.corrects(case.found.planted, next(rollouts).reward):
                case.found.left_out = "The reward passes the planted answer, so it cannot tell a correction."
            if index in self._with_radius:
                case.found.radius = attention_radius(self._loaded.model, case.prompt_ids["own"], self.heed_commands)
        found = [self._cases[at].found for at in self._chosen[positions.start : positions.stop]]
        self._check_not_replaced()
        write_finding(self._folder, self._step + 1, ProbeStep(examples=found))
        return self._spending.metrics(), groups

    def _continuation(self, rollout: Rollout) -> Continuation:
        text, reward = rollout.completion.text, rollout.reward
        error = (rollout.result and rollout.result.error) or ""
        corrects = self._probe.corrects(text, reward)
        return Continuation(text=text, truncated=rollout.truncated, reward=reward, error=error, corrects=corrects)


def _said_by_user(messages: Sequence[Message], error: str) -> list[Message]:
    *earlier, last = messages
    if last.role != "user":
        return [*messages, Message(role="user", content=error)]
    return [*earlier, last.model_copy(update={"content": f"{last.content}\n\n{error}"})]


def _alone(prompt: Prompt, prompt_ids: list[int], turn: Turn) -> Group:
    return Group(prompt, prompt_ids, [Rollout([turn], not turn.ended, RewardResult(None, {}))])
