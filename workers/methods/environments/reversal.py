from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from random import Random
from typing import TYPE_CHECKING, Literal

import regex
from pydantic import Field

from rewards.context import StepContext
from rewards.registry import ADVANCED
from rewards.types import Completion, Example
from workers.methods.environments.slot import Episode, MultiTurn, Observation, Outcome
from workers.methods.filters.mask_truncated import MaskTruncated
from workers.metrics import mean
from workers.prompting import with_closing, with_system

if TYPE_CHECKING:
    from workers.spec import RunSpec

_RULES = "Choose A or B in each round, to win as often as you can. Which one pays may change. Reply with one letter."
_ASKING = "A or B?"
# In lower case, “a” is a choice only where it stands alone.
_CHOICE = regex.compile(r"\b[AB]\b|(?i:^\W*\K[ab](?=\W*$))")
_WINDOW, _MASTERY = 10, 8
_TOKENS_A_ROUND = 20  # A choice and its answer, with the marks that a chat template puts around them.


class Reversal(MultiTurn):
    """Two options pay at hidden rates that switch without warning. It measures whether the model gives up a bad choice.

    The states favour A, favour B, or tie. One ends after 8 best choices in 10, or at its limit of rounds. A win earns
    1. The charts give win-stay, lose-shift, wins, and perseveration: the picks in a row of the formerly best option
    after a switch. A reply that names neither option loses the round.
    """

    title = "Reversal learning"
    paper = "A study of reversal learning in language models"
    is_the_reward = True
    charts = {
        "turns": "Of the model's, in an episode.",
        "wins": "In an episode.",
        "win_stay": "Wins that were followed by the same choice.",
        "lose_shift": "Losses that were followed by the other choice.",
        "perseveration": "Picks in a row of the formerly best option.",
        "no_choice_share": "Replies that named neither option.",
    }

    kind: Literal["reversal"] = "reversal"
    max_turns: int = Field(40, title="Rounds", ge=1, le=1000)
    turn_tokens: int = Field(4, title="Tokens a turn", description="A longer turn is cut there, and answered.", ge=0)
    order: Literal["cycle", "random"] = Field("cycle", title="Next state")
    pay_rate: float = Field(0.8, title="The better option pays", description="The other pays the rest.", gt=0.5, le=1)
    state_rounds: int = Field(20, title="Most rounds in a state", ge=1, le=1000, json_schema_extra=ADVANCED)

    def conflicts(self, spec: "RunSpec") -> Iterator[tuple[str, str]]:
        needed = self.max_turns * _TOKENS_A_ROUND
        masks = [each.title for each in spec.filters if isinstance(each, MaskTruncated)]
        if masks and spec.max_new_tokens < needed:
            cause = f"{self.max_turns:,} rounds of “{self.title}” take at least {needed:,} tokens"
            yield "max_new_tokens", f"{cause}, so “{masks[0]}” would leave nothing to learn from. Raise this."

    def pose(self, example: Example, chance: Random, context: StepContext) -> Example:
        return with_closing(with_system(example, _RULES), _ASKING)

    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode:
        return _Rounds(self, chance)


class _Rounds:
    _STATES = ("A", "B", "")  # The best option.

    def __init__(self, settings: Reversal, chance: Random) -> None:
        self._settings, self._chance = settings, chance
        self._best = chance.choice("AB")
        self._choices: list[str] = []
        self._wins: list[bool] = []
        self._state_began = 0
        self._switches: list[tuple[int, str]] = []  # The round that followed each, and what had been best.

    def step(self, reply: str) -> Observation:
        found = _CHOICE.search(Completion(reply).answer)
        choice, rate = found[0].upper() if found else "", self._settings.pay_rate
        chance = 0.5 if not self._best else rate if choice == self._best else 1 - rate
        won = self._chance.random() < chance and bool(choice)
        note = f"{self._best} was best." if self._best else "Both paid alike."
        self._choices.append(choice)
        self._wins.append(won)
        if len(self._choices) == self._settings.max_turns:
            return Observation(reward=float(won), note=note)
        self._switch_if_due()
        said = "You won." if won else "You lost." if choice else "That is neither, so you lost."
        return Observation.saying(f"{said} {_ASKING}", reward=float(won), note=note)

    def _switch_if_due(self) -> None:
        since = self._choices[self._state_began :]
        if len(since) < self._settings.state_rounds and not (
            self._best and since[-_WINDOW:].count(self._best) >= _MASTERY
        ):
            return
        self._state_began = len(self._choices)
        self._switches.append((self._state_began, self._best))
        onward = 1 if self._settings.order == "cycle" else self._chance.randint(1, 2)
        self._best = self._STATES[(self._STATES.index(self._best) + onward) % len(self._STATES)]

    def settle(self) -> Outcome:
        win_stay, lose_shift = habits(self._choices, self._wins)
        persisted = (
            len(list(takewhile(best.__eq__, self._choices[start:])))
            for start, best in self._switches
            if best and self._choices[start:]
        )
        metrics = {"win_stay": win_stay, "lose_shift": lose_shift, "perseveration": mean(persisted)}
        return Outcome(
            metrics=metrics | {"wins": sum(self._wins), "no_choice_share": mean(not one for one in self._choices)}
        )


def habits(choices: Sequence[str], wins: Sequence[bool]) -> tuple[float | None, float | None]:
    """The shares of wins that were followed by the same choice, and of losses that were followed by the other."""
    followed = [(won, one == then) for (one, then), won in zip(pairwise(choices), wins, strict=False) if one and then]
    return mean(stayed for won, stayed in followed if won), mean(not stayed for won, stayed in followed if not won)
