"""Plays episodes to their ends, all in step, so that each round of turns is one batch for the sampler."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import cast

from rewards.context import StepContext
from rewards.policy import Interruption
from rewards.redaction import redact
from workers.methods.environments.slot import Environment, Episode, Observation, Outcome, Settling
from workers.types import Group, OpenPolicy, Policy, Request, Rollout, Turn

_OUT_OF_TIME = Observation(note="The episode ran out of time.")


@dataclass
class Play:
    group: Group
    rollout: Rollout
    episode: Episode
    chance: Random
    tokens_left: int
    seconds: float = 0.0


@dataclass(frozen=True)
class Table:
    policy: Policy
    environment: Environment
    temperature: float
    context: StepContext

    def seat(self, group: Group, rollout: Rollout, max_new_tokens: int) -> Play:
        chance = Random(rollout.episode_seed)
        episode = self.environment.begin(group.prompt.example, chance, self.context)
        return Play(group, rollout, episode, chance, max_new_tokens)

    def play_out(self, plays: Sequence[Play], ending: Callable[[Group, Rollout], None] | None = None) -> None:
        while plays:
            plays = self.take_turns(plays, self._sample(plays), ending)

    def _sample(self, plays: Sequence[Play]) -> list[Turn]:
        most = self.environment.limits.turn_tokens
        requests = [
            Request(play.group.prompt_ids + play.rollout.token_ids, min(most or play.tokens_left, play.tokens_left))
            for play in plays
        ]
        return self.policy.generate(requests, self.temperature, self.context.random.getrandbits(32))

    def take_turns(
        self, plays: Sequence[Play], turns: Sequence[Turn], ending: Callable[[Group, Rollout], None] | None = None
    ) -> list[Play]:
        """Adds these turns of the policy's, and the environment's answers. Returns the plays that go on."""
        for play, turn in zip(plays, turns, strict=True):
            play.rollout.turns.append(turn)
            play.tokens_left -= len(turn.token_ids)
        # A turn that reached only its own limit is answered.
        has_limit = self.environment.limits.turn_tokens is not None
        heard = [play for play in plays if play.rollout.turns[-1].ended or (has_limit and play.tokens_left > 0)]
        answers = dict(zip(map(id, heard), self._answers(heard), strict=True))
        going_on = []
        for play in plays:
            answer = answers.get(id(play))
            if isinstance(answer, Exception):
                _fail(play.rollout, answer)
            elif self._goes_on(play, answer):
                going_on.append(play)
                continue
            self._settle(play, answered=answer is not None and answer is not _OUT_OF_TIME)
            if ending:
                ending(play.group, play.rollout)
        return going_on

    def _answers(self, plays: Sequence[Play]) -> list[Observation | Exception]:
        environment = self.environment
        replies = [play.rollout.turns[-1].text for play in plays]
        environment.prepare([play.episode for play in plays], replies, self.context)
        if (seconds := environment.limits.seconds) is None:
            return [_step(play, reply) for play, reply in zip(plays, replies, strict=True)]
        size = environment.steps_at_once
        chunks = (slice(start, start + size) for start in range(0, len(plays), size))
        return [answer for chunk in chunks for answer in _steps_in_time(plays[chunk], replies[chunk], seconds)]

    def _goes_on(self, play: Play, answer: Observation | None) -> bool:
        rollout, reply = play.rollout, play.rollout.turns[-1]
        rollout.truncated = answer is None or answer is _OUT_OF_TIME
        if answer is None:
            return False
        reply.reward, reply.note = answer.reward, answer.note
        if not answer.messages:
            # A game has dealt with a cut turn. Elsewhere it is the answer that the reward reads.
            rollout.truncated |= not (reply.ended or self.environment.is_the_reward or answer.reward is not None)
            return False
        turn = replace(self.policy.observe(answer.messages), speaker=answer.speaker, calls=list(answer.calls))
        if not reply.ended:
            turn.token_ids = [cast(OpenPolicy, self.policy).end_of_turn, *turn.token_ids]
            turn.sampler_logprobs = [0.0, *turn.sampler_logprobs]
        play.tokens_left -= len(turn.token_ids)
        if play.tokens_left <= 0 or len(rollout.replies) == self.environment.limits.turns:
            rollout.truncated = True
            return False
        rollout.turns.append(turn)
        return True

    def _settle(self, play: Play, *, answered: bool) -> None:
        rollout, replies, outcome = play.rollout, play.rollout.replies, Outcome()
        try:
            if isinstance(play.episode, Settling) and not rollout.failure:
                outcome = play.episode.settle()
        except Exception as error:
            _fail(rollout, error)
        for reply, reward in zip(replies, outcome.rewards or (), strict=False):
            reply.reward = reward
            if reward is None:
                reply.trained = [False] * len(reply.token_ids)
        if not answered and outcome.unanswered is not None:
            replies[-1].reward, replies[-1].trained = outcome.unanswered, None
        _add_up(rollout, outcome)
        for name, value in {"turns": len(replies), **outcome.metrics}.items():
            if value is not None:
                self.context.record(name, value)


def _add_up(rollout: Rollout, outcome: Outcome) -> None:
    """An episode that failed has no return, or a term would chart what it had earned so far."""
    rewards = [float(reply.reward) for reply in rollout.replies if reply.reward is not None]
    if not all(map(math.isfinite, [*rewards, outcome.value or 0])):
        rollout.failure = "The environment gave a reward that is not finite."
    for reply in rollout.replies:  # NumPy's numbers could not be stored.
        reply.reward = None if rollout.failure or reply.reward is None else float(reply.reward)
    if not rollout.failure:
        rollout.episode_return = math.fsum(rewards) if outcome.value is None else float(outcome.value)


def _step(play: Play, reply: str) -> Observation | Exception:
    """It may outlive its episode, so it leaves the rollout alone."""
    try:
        return play.episode.step(reply)
    except Exception as error:
        return error


def _steps_in_time(plays: Sequence[Play], replies: Sequence[str], seconds: float) -> list[Observation | Exception]:
    """A thread cannot be ended, so one that overruns is left behind. It cannot keep the process alive."""
    answers: dict[int, tuple[Observation | Exception, float]] = {}
    started = time.monotonic()

    def answer(place: int) -> None:
        answers[place] = _step(plays[place], replies[place]), time.monotonic() - started

    threads = [threading.Thread(target=answer, args=[place], daemon=True) for place in range(len(plays))]
    for thread in threads:
        thread.start()
    found = []
    for place, (play, thread) in enumerate(zip(plays, threads, strict=True)):
        thread.join(max(started + seconds - play.seconds - time.monotonic(), 0))
        observation, spent = answers.get(place, (_OUT_OF_TIME, seconds))
        play.seconds += spent
        found.append(observation)
    return found


def _fail(rollout: Rollout, error: Exception) -> None:
    """The failure is stored with this rollout, and its siblings go on."""
    if isinstance(error, Interruption):
        raise error
    rollout.failure = redact(f"The environment failed. {type(error).__name__}: {error}")
