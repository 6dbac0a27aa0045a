import math
from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import regex
from pydantic import Field

from rewards.context import StepContext
from rewards.judges.asking import ask
from rewards.judges.forms import Choice
from rewards.judges.prompting import fenced, fill, from_user, warning_about
from rewards.judges.spec import Judge
from rewards.judges.tutoring import WritingJudge
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.listed import listed
from rewards.names import as_whole_words
from rewards.registry import ADVANCED, Needs
from rewards.types import REFERENCE, Completion, Example
from workers.methods.environments.slot import Episode, MultiTurn, Observation, Outcome
from workers.prompting import with_closing, with_system

if TYPE_CHECKING:
    from workers.spec import RunSpec

_RULES = "Find out what I am thinking of. Ask one yes-or-no question at a time. To guess, name it in a question."
_OUTCOME_TURNS = 3
_CANDIDATES_TOKENS = 2048
# With no word but these beside one name, a question is a guess, and needs no answerer.
_OF_A_GUESS = regex.compile(
    r"(?i)(\W|\b(is|it|s|are|they|an?|the|that|this|you|your|thinking|of|my|guess|i|think|answer|secret|be|could)\b)*+"
)


class TwentyQuestions(MultiTurn):
    """The model asks yes-or-no questions to find a secret. A frozen model answers, and informative questions earn more.

    The secret is the row's reference, among its candidates: a list of names, each with any facts after a colon. With p
    the answerer's probability of yes for each candidate that fits the answers so far, and h the binary entropy in bits,
    a question's information is h(mean p) − mean h(p). A turn's outcome is a bonus if it names the secret and no other
    candidate and the answer is yes, less a penalty. Its reward is α × its information + β × the discounted mean outcome
    of it and the next two. The return is the sum of the outcomes. Each turn but a plain guess in English costs a call
    for each candidate that still fits.
    """

    title = "Twenty Questions"
    paper = "ASIG, arXiv:2607.03426"
    judge_kinds: ClassVar[tuple[str, ...]] = ("endpoint", "chat")
    is_the_reward = True
    charts = {
        "turns": "Of the model's, in an episode.",
        "win_rate": "Games in which the secret was named.",
        "bits_a_question": "Expected information. 1 halves the candidates.",
    }

    kind: Literal["twenty_questions"] = "twenty_questions"
    max_turns: int = Field(20, title="Most questions", ge=1, le=1000)
    turn_tokens: int = Field(32, title="Tokens a turn", description="A longer turn is cut there, and answered.", ge=0)
    answerer: WritingJudge = Field(Judge(kind="chat", model="HuggingFaceTB/SmolLM2-1.7B-Instruct"), title="Answerer")
    column: str = Field("candidates", title="Candidates' column", min_length=1)
    show_candidates: bool = Field(True, title="Tell the model the candidates")
    information_weight: float = Field(1.0, title="Weight of information", description="α.", ge=0)
    information_from: int = Field(1, title="…from step", description="Before it, α is 0.", ge=1)
    outcome_weight: float = Field(1.0, title="Weight of outcomes", description="β.", ge=0)
    discount: float = Field(0.9, title="Discount", ge=0, le=1, json_schema_extra=ADVANCED)
    penalty: float = Field(0.05, title="Penalty for each turn", ge=0, json_schema_extra=ADVANCED)
    bonus: float = Field(1.0, title="Bonus for the right guess", ge=0, json_schema_extra=ADVANCED)

    def needs(self) -> Needs:
        return Needs(frozenset({REFERENCE, self.column}))

    def extra_context(self, spec: "RunSpec") -> int:
        return super().extra_context(spec) + _CANDIDATES_TOKENS * self.show_candidates

    def pose(self, example: Example, chance: Random, context: StepContext) -> Example:
        names = sorted(self._candidates(example), key=str.casefold)  # The row's own order might give the secret away.
        listing = f"It is one of these: {', '.join(names)}. " * self.show_candidates
        return with_closing(with_system(example, _RULES), f"{listing}Ask your first question.")

    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode:
        candidates = self._candidates(example)
        weight = self.information_weight * (context.step >= self.information_from)
        return _Game(self, candidates, _secret_in(example, candidates), weight)

    def prepare(self, episodes: Sequence[Any], replies: Sequence[str], context: StepContext) -> None:
        asked = [
            game.questions(Completion(reply).answer.strip()) for game, reply in zip(episodes, replies, strict=True)
        ]
        answers = iter(ask(self.answerer, [question for own in asked for question in own], context.ledger))
        for game, own in zip(episodes, asked, strict=True):
            game.answers = [next(answers) for _ in own]

    def _candidates(self, example: Example) -> dict[str, str]:
        """Each name, with what is known of it."""
        cell = listed(example.value(self.column))
        if len(cell) == 1 and isinstance(cell[0], dict):
            cell = [f"{name}: {facts}" for name, facts in cell[0].items()]
        elif len(cell) == 1:  # As it is typed into a spreadsheet.
            cell = regex.split(r"[\n;]" if regex.search(r"[\n;:]", str(cell[0])) else ",", str(cell[0]))
        found = {name.strip(): str(each).strip() for each in cell if (name := str(each).partition(":")[0]).strip()}
        secret = _secret_in(example, found)
        return ({secret: secret} if secret else {}) | found


def _secret_in(example: Example, candidates: dict[str, str]) -> str:
    secret = (example.reference or "").strip()
    return next((name for name in candidates if name.casefold() == secret.casefold()), secret)


class _Game:
    def __init__(self, settings: TwentyQuestions, candidates: dict[str, str], secret: str, weight: float) -> None:
        self._settings, self._candidates, self._secret, self._information_weight = settings, candidates, secret, weight
        self._fitting = list(candidates)
        self._information: list[float] = []
        self._outcomes: list[float] = []
        self._won = False
        self.answers: list[Answer | JudgeFailure] = []

    def questions(self, asked: str) -> list[Question[Answer]]:
        if not asked or self._guess_in(asked):
            return []
        said = {"question": fenced(asked), "warning": warning_about(asked)}
        texts = (fill("secret", secret=self._candidates[name], **said) for name in self._fitting)
        return [Question(from_user(text), Choice("answer", {"yes": 1, "no": 0}), (asked,)) for text in texts]

    def step(self, reply: str) -> Observation:
        if not self._secret:
            raise ValueError("This example has no reference, which is the secret.")
        asked = Completion(reply).answer.strip()
        guess = self._guess_in(asked)
        chances = self._chances(guess) if asked else dict.fromkeys(self._fitting, 0.0)
        is_yes = chances[self._secret] >= 0.5
        self._fitting = [name for name, chance in chances.items() if (chance >= 0.5) == is_yes]
        self._won = is_yes and self._named_in(asked)[0] == self._secret
        self._information.append(information_gain(list(chances.values())))
        self._outcomes.append(self._settings.bonus * self._won - self._settings.penalty)
        note = f"{self._information[-1]:.2f} bits. Candidates that still fit: {len(self._fitting)}."
        if self._won or len(self._outcomes) == self._settings.max_turns:
            return Observation(note="It guessed the secret." if self._won else note)
        return Observation.saying(
            "Yes." if is_yes else "No." if asked else "Ask a question.", note=note, speaker="answerer"
        )

    def _chances(self, guess: str) -> dict[str, float]:
        if guess:
            return {name: float(name == guess) for name in self._fitting}
        chances = {}
        for name, answer in zip(self._fitting, self.answers, strict=True):
            if isinstance(answer, JudgeFailure):
                raise answer
            chances[name] = answer.value
        return chances

    def _guess_in(self, asked: str) -> str:
        """Not “Is it bigger than a cat?”."""
        name, rest = self._named_in(asked)
        return name if _OF_A_GUESS.fullmatch(rest) else ""

    def _named_in(self, asked: str) -> tuple[str, str]:
        """The candidate that it names, if there is only one, and its other words."""
        named = []
        for name in sorted(self._candidates, key=len, reverse=True):  # “Sea lion” does not also name “lion”.
            asked, count = regex.subn(as_whole_words(name, "(?:e?s)?"), " ", asked, flags=regex.IGNORECASE)
            named += [name] * bool(count)
        return named[0] if len(named) == 1 else "", asked

    def settle(self) -> Outcome:
        settings, rewards = self._settings, []
        for place, information in enumerate(self._information):
            onward = self._outcomes[place : place + _OUTCOME_TURNS]
            outcome = fmean(onward, [settings.discount**ahead for ahead in range(len(onward))])
            rewards.append(self._information_weight * information + settings.outcome_weight * outcome)
        metrics = {"win_rate": self._won, "bits_a_question": fmean(self._information) if rewards else None}
        # One that was cut off pays for every turn, or rambling would be cheaper than asking.
        unplayed = 0 if self._won else settings.max_turns - len(self._outcomes)
        forfeit = settings.penalty * unplayed
        return Outcome(math.fsum(self._outcomes) - forfeit, rewards, metrics, -settings.outcome_weight * forfeit)


def information_gain(chances: Sequence[float]) -> float:
    """In bits, from the probability of yes for each of several equally likely candidates."""
    return max(_entropy(fmean(chances)) - fmean(map(_entropy, chances)), 0.0)


def _entropy(chance: float) -> float:
    return -sum(part * math.log2(part) for part in (chance, 1 - chance) if part > 0)
