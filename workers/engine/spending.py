"""What a run's judges have cost, across its attempts."""

import contextlib
import json
from pathlib import Path

from rewards.judges.ledger import Ledger, StepLedger, Usage
from workers.engine.judge_outages import JudgeDown
from workers.failure import RunFailure
from workers.folder import RunFolder


class Spending:
    """It is kept apart from checkpoints, because a step that is done again has still been paid for."""

    def __init__(self, folder: RunFolder, attempt: int) -> None:
        self._path = _path(folder, attempt)
        self.ledger = Ledger(save=self._save)
        for earlier in reversed(range(1, attempt)):
            with contextlib.suppress(FileNotFoundError, ValueError):
                self.ledger = Ledger(json.loads(_path(folder, earlier).read_bytes()), self._save)
                break
        self._of_steps: dict[int, StepLedger] = {}
        self._before_step = self.ledger.total()
        self.waits_for_judges = False

    def begin_step(self) -> None:
        self._before_step = self.ledger.total()

    def ledger_of(self, step: int) -> StepLedger:
        """For a step whose calls overlap with those of the step before or after it."""
        self._of_steps.pop(step - 2, None)
        return self._of_steps.setdefault(step, StepLedger(self.ledger))

    def forget_refusals(self) -> None:
        """For calls whose answers are no longer wanted. A budget that is still spent refuses the next call too."""
        for ledger in (self.ledger, *self._of_steps.values()):
            ledger.spent_budget = ledger.outage = ""

    def settle(self, of_step: Ledger | None = None) -> None:
        """Saves the ledger after scoring. Raises if a budget or an outage left some of that scoring undone."""
        self._save()
        ledger = of_step or self.ledger
        if spent_budget := ledger.spent_budget:
            raise BudgetSpent(
                spent_budget,
                "Have an admin raise the endpoint's budget, and resume. If the budget is set in the reward's file, "
                "raise it there and train again.",
            )
        outage, ledger.outage = ledger.outage, ""
        if outage and self.waits_for_judges:
            raise JudgeDown(outage)

    def metrics(self, of_step: Ledger | None = None) -> dict[str, float]:
        """Counts are the step's. Tokens and cost are the run's so far, evaluations included, as a budget's are."""
        if not self.ledger.dump():
            return {}
        total = self.ledger.total()
        used, before = (of_step.used, Usage()) if isinstance(of_step, StepLedger) else (total, self._before_step)
        return {
            "judge_calls": used.calls - before.calls,
            "judge_cached": used.cached - before.cached,
            "judge_failures": used.failures - before.failures,
            "judge_input_tokens": total.input_tokens,
            "judge_output_tokens": total.output_tokens,
        } | ({"judge_cost": total.cost} if total.cost else {})

    def _save(self) -> None:
        if accounts := self.ledger.dump():
            draft = self._path.with_suffix(".draft")
            draft.write_text(json.dumps(accounts), "utf-8")
            draft.replace(self._path)


class BudgetSpent(RunFailure):
    """Raised only while the weights are those of the last whole step."""


def _path(folder: RunFolder, attempt: int) -> Path:
    return folder.attempt_path(attempt) / "judge-usage.json"
