"""Puts a run's rewards in its folder, and passes on the switches and decisions that people make."""

from jobs.decisions import pass_on_decisions
from jobs.storing.switches import RewardModels, journal_decisions
from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from webapp.actions.attempts import refuse_switch
from webapp.artefacts.named_models import reward_here
from webapp.models import Attempt, RewardSwitch, RewardVersion
from webapp.queries.rewards import ready_to_score
from workers.commands import SwitchReward


class Switchboard:
    """Each attempt writes the rewards afresh, with their judges' addresses and budgets as they now stand."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._run = attempt.run
        self._folder = attempt.run.folder
        self._passed_on: set[int] = set()
        self._models = RewardModels()

    def prepare(self) -> RewardSpec | None:
        """Returns the reward that the run was launched with, if it has one."""
        journal_decisions(self._run, self._folder)
        pass_on_decisions(self._run, check_all=True)
        self.pass_on()
        for switch in self._run.switches.filter(from_step__isnull=False):
            self._folder.write_reward(switch.pk, self._located(switch.reward_version))
        return self._located(self._run.reward_version) if self._run.reward_version else None

    def pass_on(self) -> None:
        pass_on_decisions(self._run)
        for switch in self._run.pending_switches().exclude(pk__in=self._passed_on):
            try:
                if not self._models.are_here(switch):
                    return
                self._send(switch)
            except Refusal as refusal:
                refuse_switch(self._attempt, switch, refusal.message)

    def _send(self, switch: RewardSwitch) -> None:
        commands, command = self._folder.commands(), SwitchReward(switch=switch.pk)
        sent = any(earlier == command for _, earlier in commands.read())
        try:
            reward = ready_to_score(switch.reward_version.spec)
        except Refusal:
            if not sent:
                raise
            reward = switch.reward_version.spec  # It is the engine's to decide now, and with no address it will fail.
        self._folder.write_reward(switch.pk, reward_here(reward))
        if not sent:
            commands.append(command)
        self._passed_on.add(switch.pk)

    def _located(self, version: RewardVersion) -> RewardSpec:
        """A judge that has been archived since is no obstacle where its steps are over."""
        try:
            return reward_here(ready_to_score(version.spec))
        except Refusal:
            done = max(self._folder.checkpoint_steps(), default=0)
            to_come = {self._run.reward_version_at(done + 1), self._run.current_reward_version}
            to_come |= {switch.reward_version for switch in self._run.switches.filter(from_step__gt=done)}
            if version in to_come and not self._passed_on:
                raise
            return version.spec
