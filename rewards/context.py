"""What a method may use during a step besides its own settings."""

import copy
import random
from collections import defaultdict
from typing import Any, TypeVar

from pydantic import BaseModel

from rewards.additions import AdditionLog, Additions
from rewards.judges.ledger import Ledger
from rewards.judges.spec import Judge
from rewards.policy import PolicyView
from rewards.registry import Method
from rewards.second_role import SecondRole

State = TypeVar("State", bound=BaseModel)

_ADDITIONS = "additions"


class MethodStates:
    """Everything that methods remember between steps. It is saved with each checkpoint."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._saved = copy.deepcopy(saved or {})
        self._live: dict[str, Any] = {}

    def of(self, method: Method, state: type[State]) -> State:
        # Settings tell two methods of one kind apart. Defaults are left out, so that a new setting keeps the key.
        # So is an endpoint's address or budget, which an admin may change between attempts.
        settings = method.with_judges(Judge.unlocated).model_dump_json(exclude_defaults=True)
        return self._under(f"{method.kind}.{state.__name__} {settings}", state)

    @property
    def additions(self) -> AdditionLog:
        return self._under(_ADDITIONS, AdditionLog)

    @property
    def has_additions(self) -> bool:
        return _ADDITIONS in self._live or _ADDITIONS in self._saved

    def _under(self, key: str, state: type[State]) -> State:
        if key not in self._live:
            self._live[key] = state.model_validate(self._saved.pop(key, {}))
        return self._live[key]

    def dump(self) -> dict[str, Any]:
        return self._saved | {key: state.model_dump(mode="json") for key, state in self._live.items()}


class StepContext:
    """Outside a run, as under `gradeloop score`, the step is 0, and there is no state and no policy."""

    def __init__(
        self, step: int = 0, seed: int = 0, states: MethodStates | None = None, ledger: Ledger | None = None
    ) -> None:
        self.ledger = ledger or Ledger()
        self.step = step
        self.seed = seed
        self.states = states or MethodStates()
        # Derived from the step, so that a resumed run draws what an uninterrupted one would.
        self.random = random.Random(f"{seed}/{step}")
        self.policy: PolicyView | None = None
        self.second_role: SecondRole | None = None  # Only in the steps of a run that trains one.
        self.rig: Any = None  # What only training methods use. They ask `workers.rig.rig_of` for it.
        self.training = False  # Whether what is scored will be learned from, unlike held-out answers.
        self.max_new_tokens, self.temperature = 256, 1.0  # The run's, for a method that has the policy write.
        self.recorded: defaultdict[str, list[float]] = defaultdict(list)

    @property
    def additions(self) -> Additions:
        """Prompts, criteria, lessons and samples that a model adds. The run's page shows them."""
        return Additions(self.states.additions, self.step)

    def record(self, metric: str, value: float) -> None:
        """Chart a value on the run's dashboard. Several in one step are averaged."""
        self.recorded[metric].append(value)
