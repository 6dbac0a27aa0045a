from typing import Literal

from pydantic import Field

from rewards.answers.confidence import answer_to_check
from rewards.checker_process import CheckerProcess
from rewards.component import ReferenceComponent
from rewards.types import Completion, Score

_CHECKER = CheckerProcess("rewards.maths.server", "reference")


class MathAnswer(ReferenceComponent):
    """1 if the reply's final answer is mathematically equal to the reference, otherwise 0. It may be boxed, in bold,
    after #### or simply last.

    Equality is Math-Verify's, in a process that is killed at the time limit.
    """

    title = "Maths answer"

    kind: Literal["math_answer"] = "math_answer"
    timeout_seconds: float = Field(
        5.0, title="Time limit (seconds)", description="An answer that takes longer to check scores 0.", gt=0, le=120
    )

    def compare(self, completion: Completion, reference: str) -> Score:
        if not reference.strip():
            return Score.unscored(f"This example's “{self.column}” is empty.")
        return _CHECKER.check(answer_to_check(completion.answer, reference), reference, self.timeout_seconds)
