import math
from collections.abc import Callable
from random import Random
from typing import Annotated, Literal

import regex
from pydantic import Field, model_validator

from rewards.context import StepContext
from rewards.registry import ADVANCED
from rewards.types import Completion, Example
from workers.methods.environments.attribution import ILLEGAL, Move, attribute
from workers.methods.environments.opponents import Ladder
from workers.methods.environments.slot import Episode, MultiTurn, Observation, Outcome
from workers.prompting import with_closing, with_system
from workers.rows import changed, number_in
from workers.types import TIE_TOLERANCE

PILE, OPENING, SKILL = "pile", "opponent_opened_with", "opponent_skill"
_MOST = 3
_MODEL, _DECIDED = "model", "the last stone was taken"
_RULES = "We play a game. In turn we take 1, 2 or 3 stones from a pile. Whoever takes the last stone wins."
_WORDS = {"one": 1, "two": 2, "three": 3}
_NUMBER = regex.compile(r"-?[0-9]+(?:\.[0-9]+)?|\b(?:one|two|three)\b", regex.IGNORECASE)


class Nim(MultiTurn):
    """A game for two: take 1 to 3 stones in turn, and whoever takes the last one wins. The opponent grows stronger.

    The first number in a reply is the move. An illegal move earns −1, and the model is asked again. A reply that uses
    up the episode's tokens earns −1 too. Legal moves earn the game's result, +1 or −1, once the last stone is taken; in
    a game that ends otherwise they are masked. The return is +1 for a win and −1 for anything else. Groups take turns
    to move first. The pile is the row's `pile`, or drawn at random. An opponent's skill is its chance of making the
    best move rather than a random one.
    """

    title = "Nim"
    paper = "Delayed per-step attribution, arXiv:2606.00017"
    is_the_reward = True
    charts = {
        "turns": "Of the model's, in an episode.",
        "win_rate": "Against the present opponent.",
        "illegal_move_share": "Of an episode's moves.",
        "opponent_skill": "Its chance of making the best move.",
    }

    kind: Literal["nim"] = "nim"
    turn_tokens: int = Field(4, title="Tokens a turn", description="A longer turn is cut there, and answered.", ge=0)
    largest_pile: int = Field(9, title="Largest pile", description="For a row with no pile.", ge=5, le=1000)
    illegal_moves: int = Field(2, title="Illegal moves", description="So many end a game.", ge=1, le=100)
    skills: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.0, 0.5, 1.0),
        title="Opponents' skills",
        description="In the order that they are met.",
        min_length=1,
        json_schema_extra=ADVANCED,
    )
    win_rate: float = Field(0.6, title="Win rate", description="To meet the next opponent.", gt=0, le=1)
    games: int = Field(64, title="Games counted", description="For that win rate.", ge=1, le=100_000)
    held_out_skill: float = Field(
        0.0,
        title="Opponent's skill in evaluations",
        description="It never changes.",
        ge=0,
        le=1,
        json_schema_extra=ADVANCED,
    )

    @model_validator(mode="after")
    def _a_game_can_be_finished(self) -> "Nim":
        if (needed := math.ceil(self.largest_pile / (_MOST + 1))) > self.max_turns:
            raise ValueError(f"A pile of {self.largest_pile} can take {needed} turns to win. Allow that many or more.")
        return self

    def pose(self, example: Example, chance: Random, context: StepContext) -> Example:
        given = number_in(example, PILE)
        pile = int(given) if given and given >= 1 else chance.randint(5, self.largest_pile)
        skill, second = self.held_out_skill, chance.random() < 0.5
        if context.training:
            ladder = context.states.of(self, Ladder)
            ladder.posed += 1
            skill, second = ladder.opponent(self.skills, self.games, self.win_rate), ladder.posed % 2 == 0
            context.record(SKILL, skill)
        opening = _opponents_move(pile, skill, chance) if second and pile > _MOST else 0
        posed = with_closing(with_system(example, _RULES), _asking(pile - opening, opening))
        return changed(posed, without=(), **{PILE: pile, OPENING: opening, SKILL: skill})

    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode:
        if number_in(example, SKILL) is None:
            example = self.pose(example, chance, context)
        pile, opening, skill = (number_in(example, column) or 0 for column in (PILE, OPENING, SKILL))

        def note_result(won: bool) -> None:
            ladder = context.states.of(self, Ladder)
            if context.training and abs(skill - self.skills[ladder.rung]) <= TIE_TOLERANCE:
                ladder.wins.append(won)

        return _Game(int(pile - opening), skill, self.illegal_moves, chance, note_result)


class _Game:
    def __init__(self, pile: int, skill: float, slips: int, chance: Random, ended: Callable[[bool], None]) -> None:
        self._pile, self._skill, self._slips_left, self._chance, self._ended = pile, skill, slips, chance, ended
        self._moves: list[Move] = []
        self._won = False

    def step(self, reply: str) -> Observation:
        taken = _move_in(reply)
        legal = taken is not None and taken <= self._pile
        self._moves.append(Move(_MODEL, reply, legal, frozenset({_DECIDED})))
        if taken is None or not legal:
            self._slips_left -= 1
            if not self._slips_left:
                return Observation(note="Illegal, which ends the game.")
            return Observation.saying(f"Not allowed. {_asking(self._pile, 0)}", note="Illegal.", speaker="opponent")
        self._pile -= taken
        if not self._pile:
            self._won = True
            return Observation(note="It took the last stone, and won.")
        answer = _opponents_move(self._pile, self._skill, self._chance)
        self._pile -= answer
        if not self._pile:
            return Observation(note=f"The opponent took the last {answer}, and won.")
        return Observation.saying(_asking(self._pile, answer), speaker="opponent")

    def settle(self) -> Outcome:
        result = 1.0 if self._won else -1.0
        self._ended(self._won)
        rewards = attribute(self._moves, () if self._pile else {_DECIDED}, {_MODEL: result})
        illegal = sum(not move.legal for move in self._moves) / len(self._moves) if self._moves else None
        return Outcome(result, rewards, {"win_rate": self._won, "illegal_move_share": illegal}, unanswered=ILLEGAL)


def _move_in(reply: str) -> int | None:
    found = _NUMBER.search(Completion(reply).answer)
    return (_WORDS | {str(count): count for count in _WORDS.values()}).get(found[0].lower()) if found else None


def _opponents_move(pile: int, skill: float, chance: Random) -> int:
    is_careful, at_random = chance.random() < skill, chance.randint(1, min(pile, _MOST))
    return (is_careful and pile % (_MOST + 1)) or at_random


def _asking(pile: int, taken: int) -> str:
    return f"{f'I take {taken}. ' if taken else ''}Stones left: {pile}. How many do you take?"
