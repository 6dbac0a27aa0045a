"""What judges have been asked, and what it cost."""

import threading
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass
from typing import Any

from rewards.judges.begun import Begun
from rewards.judges.spec import Judge


@dataclass
class Usage:
    calls: int = 0  # Sent to a model, retries included.
    cached: int = 0  # Questions that needed no call.
    failures: int = 0  # Questions left with no answer.
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


class Ledger:
    """One is shared by all of a run's steps and evaluations, or by one command."""

    def __init__(self, saved: dict[str, Any] | None = None, save: Callable[[], None] = lambda: None) -> None:
        """`save` is called after early calls end, since a batch that is abandoned has still been paid for."""
        self.save = save
        self.begun = Begun()
        self._lock = threading.Lock()
        self._accounts = {account: Usage(**usage) for account, usage in (saved or {}).items()}
        self.spent_budget = ""  # Says which, once a call has been refused for it.
        self.outage = ""  # Says which judge, once one that used to answer is found to be down.

    def total(self) -> Usage:
        with self._lock:
            return sum(self._accounts.values(), Usage())

    def add(self, judge: Judge, usage: Usage) -> None:
        with self._lock:
            self._accounts[_account(judge)] = self._accounts.get(_account(judge), Usage()) + usage

    def charge(self, judge: Judge, input_tokens: int, output_tokens: int) -> None:
        cost = (input_tokens * judge.input_price + output_tokens * judge.output_price) / 1e6
        self.add(judge, Usage(input_tokens=input_tokens, output_tokens=output_tokens, cost=cost))

    def allows(self, judge: Judge) -> bool:
        """Whether another call may begin. Those under way are not yet counted, so a budget can be passed by them."""
        used = self._accounts.get(_account(judge), Usage())
        tokens = used.input_tokens + used.output_tokens
        if judge.budget and used.cost >= judge.budget:
            self.spent_budget = f"The judge {judge} has spent {used.cost:,.6g}, and its budget is {judge.budget:,.6g}."
        elif judge.token_budget and tokens >= judge.token_budget:
            self.spent_budget = (
                f"The judge {judge} has used {tokens:,} tokens, and its budget is {judge.token_budget:,}."
            )
        else:
            return True
        return False

    def note_outage(self, judge: Judge, cause: str) -> None:
        """One that has never answered is more likely to have the wrong address."""
        used = Usage(**self.dump().get(_account(judge), {}))
        if used.input_tokens or used.cached:
            self.outage = cause

    def dump(self) -> dict[str, Any]:
        with self._lock:
            return {account: asdict(usage) for account, usage in self._accounts.items()}


class StepLedger(Ledger):
    """One step's view of the run's ledger, for when two steps' calls are under way at once.

    Accounts and budgets are the run's. `used`, `spent_budget` and `outage` are the step's own.
    """

    def __init__(self, run: Ledger) -> None:
        super().__init__(save=run.save)
        self._run = run
        self.begun = run.begun
        self.used = Usage()

    def total(self) -> Usage:
        return self._run.total()

    def add(self, judge: Judge, usage: Usage) -> None:
        self._run.add(judge, usage)
        with self._lock:
            self.used += usage

    def allows(self, judge: Judge) -> bool:
        if not (allowed := self._run.allows(judge)):
            self.spent_budget = self._run.spent_budget
        return allowed

    def dump(self) -> dict[str, Any]:
        return self._run.dump()


def _account(judge: Judge) -> str:
    """A budget belongs to an endpoint, whichever of its models and however many terms use it."""
    return judge.model if judge.is_local else judge.name or judge.url.rstrip("/")
