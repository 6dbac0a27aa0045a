from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from rewards.context import MethodStates, StepContext
from rewards.registry import Needs
from workers.episodes import Play, Table
from workers.methods.advantages.slot import AdvantageShaper
from workers.methods.base import CreditCard, needs_several_turns
from workers.rig import Rig, rig_of
from workers.types import TIE_TOLERANCE, Group, Rollout, Turn

if TYPE_CHECKING:
    from workers.spec import RunSpec


@dataclass
class _Trial:
    """Replays from the state before one turn: some that make the same reply there, and some that sample another."""

    group: Group
    rollout: Rollout
    place: int  # Among the rollout's turns, the environment's included.
    same: list[Play]
    other: list[Play]

    @property
    def turn(self) -> Turn:
        return self.rollout.turns[self.place]


class ReplayCheck(AdvantageShaper):
    """Checks the credit that turns were given, by replaying episodes from the state just before a few of them.

    A turn's replayed credit is the mean reward of replays that make the same reply, less that of replays that sample
    the reply afresh. `credit_agreement` charts how often its sign is that of the turn's advantage, and the turn shows
    both. A state is saved as its episode's seed and replies, and restored by giving them again. If the environment then
    answers differently, the turn is passed over and counted in `restore_failures`.
    """

    title = "Check credit by replay"
    paper = "A survey of credit assignment"
    card = CreditCard(
        "How much a reply changes the expected reward, against the policy's other replies in that state.",
        "Replays from the restored state, so it is causal. Few replays make it noisy.",
        "Two sets of replays of one reply differ by as much as it finds.",
    )
    charts = {
        "replayed_credit": "The mean over the turns checked.",
        "credit_agreement": "Checked turns whose advantage has the right sign.",
        "restore_failures": "States that could not be restored.",
    }

    kind: Literal["replay_check"] = "replay_check"
    turns: int = Field(2, title="Turns checked a step", description="Drawn at random.", ge=1, le=4096)
    replays: int = Field(4, title="Replays each way", ge=1, le=1024)
    every: int = Field(1, title="Check every", description="Steps between checks.", ge=1)
    train_on_it: bool = Field(False, title="Train on it", description="It then replaces those turns' advantages.")

    def needs(self) -> Needs:
        return Needs(policy=True)

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        return needs_several_turns(self, "shapers", spec)

    def shape(self, groups: Sequence[Group], context: StepContext) -> None:
        if (context.step - 1) % self.every:
            return
        rig = rig_of(context)
        # Replays must teach no method anything, and chart nothing.
        aside = StepContext(
            context.step, context.random.getrandbits(32), MethodStates(context.states.dump()), context.ledger
        )
        aside.policy, aside.max_new_tokens, aside.temperature = (
            context.policy,
            context.max_new_tokens,
            context.temperature,
        )
        table = Table(rig.policy, rig.environment, rig.sampling.temperature, aside)
        turns = [
            (group, rollout, place)
            for group in groups
            for rollout in group.rollouts
            for place, turn in enumerate(rollout.turns)
            if rollout.trainable and any(turn.mask)
        ]
        trials, going_on = [], []
        for chosen in context.random.sample(turns, min(self.turns, len(turns))):
            trial = self._restored(*chosen, table, rig)
            context.record("restore_failures", trial is None)
            if trial:
                trials.append(trial)
                going_on += table.take_turns(trial.same, [_again(trial.turn) for _ in trial.same]) + trial.other
        table.play_out(going_on)
        if trials:
            rig.score(
                [replace(one.group, rollouts=[play.rollout for play in one.same + one.other]) for one in trials], aside
            )
        for trial in trials:
            self._report(trial, context)

    def _restored(self, group: Group, rollout: Rollout, place: int, table: Table, rig: Rig) -> _Trial | None:
        budget = rig.sampling.tokens_for(group.prompt)
        plays = [table.seat(group, Rollout(episode_seed=rollout.episode_seed), budget) for _ in range(2 * self.replays)]
        for said, answered in zip(rollout.turns[:place:2], rollout.turns[1:place:2], strict=True):
            going_on = table.take_turns(plays, [_again(said) for _ in plays])
            if len(going_on) < len(plays) or any(play.rollout.turns[-1].text != answered.text for play in plays):
                return None
        same, other = plays[: self.replays], plays[self.replays :]
        for pair in zip(same, other, strict=True):  # New luck from here on, and the same for both ways.
            seed = table.context.random.getrandbits(32)
            for play in pair:
                play.chance.seed(seed)
        return _Trial(group, rollout, place, same, other)

    def _report(self, trial: _Trial, context: StepContext) -> None:
        credit = replayed_credit(*([play.rollout.reward for play in way] for way in (trial.same, trial.other)))
        if credit is None:
            return
        turn, given = trial.turn, fmean(trial.rollout.advantages_in(trial.turn))
        context.record("replayed_credit", credit)
        if abs(credit) > TIE_TOLERANCE and given:
            context.record("credit_agreement", (credit > 0) == (given > 0))
        turn.note = f"{turn.note} Replayed {self.replays} times each way, its credit is {credit:+.2f}.".strip()
        if self.train_on_it:
            turn.advantage = credit


def replayed_credit(same: Sequence[float | None], other: Sequence[float | None]) -> float | None:
    scored = [[reward for reward in rewards if reward is not None] for rewards in (same, other)]
    return fmean(scored[0]) - fmean(scored[1]) if all(scored) else None


def _again(turn: Turn) -> Turn:
    return Turn(turn.token_ids, turn.text, by_policy=True, sampler_logprobs=turn.sampler_logprobs, ended=turn.ended)
