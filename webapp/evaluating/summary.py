"""An evaluation's figures, as they are stored, shown and served. Intervals are 95%, from resampling examples.

An estimate's `n` counts examples. Examples are named by their position in the split, from 0.
"""

from typing import Literal

from pydantic import BaseModel

from webapp.statistics.resampling import Estimate

MOST_EXAMPLES_LISTED = 100


class TermMean(BaseModel):
    name: str
    mean: Estimate


class PassAtK(BaseModel):
    k: int
    share: Estimate  # Over the examples with k or more scored answers.


class Diagnosis(BaseModel):
    finding: Literal["reliable", "out_of_reach", "reachable", "split"]
    sentence: str
    advice: str
    never: int  # Examples by how often they were passed.
    sometimes: int
    always: int


class Vote(BaseModel):
    passed: Estimate
    agreement: float  # The winning answer's share of the votes, on average.


class Adaptive(BaseModel):
    """The vote in which answers count by their stated confidence, and which stops at a lead."""

    passed: Estimate
    samples: Estimate  # The scored answers that it took for an example.
    drawn: float  # The scored answers that an example has, on average, and that the majority vote is over.
    lead: float
    stopped_early: bool  # Otherwise every answer was drawn, and this is what stopping would have given.


class Length(BaseModel):
    """In tokens."""

    mean: Estimate
    median: int
    longest: int
    cut_off: int
    cut_off_share: float


class Slice(BaseModel):
    label: str
    mean: Estimate
    lowest: list[int]  # Its examples, from the lowest score up to a limit.


class Slicing(BaseModel):
    """A slice of examples holds their mean reward, and one of criteria holds the share passed."""

    by: Literal["tag", "column", "criterion", "criterion_tag"]
    name: str
    slices: list[Slice]
    left_out: int = 0  # The smallest, where there were too many.


class ReliabilityBin(BaseModel):
    low: float
    high: float
    answers: int
    confidence: float
    accuracy: float


class Coverage(BaseModel):
    """The share that fail among the most confident answers."""

    coverage: float
    risk: float
    confidence: float  # The least among them.


class Calibration(BaseModel):
    """Over the scored answers that state a confidence."""

    answers: int
    confidence: float
    accuracy: float
    ece: float
    brier: float
    aurc: Estimate
    best_aurc: float  # Had every pass been more confident than every failure.
    bins: list[ReliabilityBin]
    curve: list[Coverage]


class Cause(BaseModel):
    text: str
    answers: int


class Summary(BaseModel):
    examples: int  # Those that were answered.
    answers: int
    unscored: int  # Answers. They are in no mean.
    unscored_examples: int  # With no scored answer at all.
    unscored_causes: list[Cause]
    skipped: int  # Examples whose turn came, but which were too long to be asked.
    skipped_examples: list[int]  # Up to a limit.
    mean: Estimate
    terms: list[TermMean]
    pass_mark: float
    pass_at_k: list[PassAtK]
    diagnosis: Diagnosis | None
    vote: Vote | None
    adaptive: Adaptive | None = None
    hidden_accuracy: Estimate | None
    length: Length | None
    slicings: list[Slicing]
    calibration: Calibration | None


class TrainedOn(BaseModel):
    run: int
    run_name: str
    dataset: str
    copies: int | None  # Of evaluated prompts, exact or near. None if it was too large to read just then.


class Overlap(BaseModel):
    """Evaluated prompts that are also among the training examples of the runs behind the model."""

    trained_on: list[TrainedOn] = []  # Empty where the model's training data is not known.
    checked: int = 0
    exact: int = 0
    near: int = 0
    near_checked: bool = True
    examples: list[int] = []  # Up to a limit.
    mean_without: Estimate | None = None

    @property
    def count(self) -> int:
        return self.exact + self.near

    @property
    def is_complete(self) -> bool:
        return all(source.copies is not None for source in self.trained_on)
