"""What the inference process can be asked, and what it answers."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from rewards.judges.ledger import Usage
from rewards.judges.spec import Judge
from rewards.learning import LabelledReply
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Example, Message, RewardResult
from workers.events import GroupRecord
from workers.spec import RunSpec


class DraftCriteria(BaseModel):
    """Answered with `{"criteria": […]}`."""

    kind: Literal["draft_criteria"] = "draft_criteria"
    judge: Judge
    prompt: tuple[Message, ...]
    reference: str = ""


class CheckJudge(BaseModel):
    """Answered with `{"report": "…"}`."""

    kind: Literal["check_judge"] = "check_judge"
    judge: Judge


class Embed(BaseModel):
    """Answered with `{"vectors": […]}`: a unit vector for each text."""

    kind: Literal["embed"] = "embed"
    model: str
    texts: list[str]


class FitLearnedReward(BaseModel):
    """Answered with the term."""

    kind: Literal["fit_learned_reward"] = "fit_learned_reward"
    model: str
    cases: list[LabelledReply]


class ScoreGroups(BaseModel):
    kind: Literal["score_groups"] = "score_groups"
    reward: RewardSpec
    groups: list[CompletionGroup]
    spent: dict[str, Any] = {}  # The ledger of earlier parts of the same work, so that one budget covers them all.


class ScoredGroups(BaseModel):
    results: list[list[RewardResult]]
    spent: dict[str, Any]


class Trial(BaseModel):
    """One answer to score. Where there is no completion, the request's model writes one."""

    label: str = ""
    example: Example
    completion: Completion | None
    is_probe: bool = False
    case: int | None = None  # The saved case that it stands for.


class TryReward(BaseModel):
    kind: Literal["try_reward"] = "try_reward"
    reward: RewardSpec
    trials: list[Trial]
    model: str = ""
    max_new_tokens: int = 128


class Tried(BaseModel):
    completions: list[Completion]
    results: list[RewardResult]
    usage: Usage
    seconds: float


class WriteReply(BaseModel):
    """Sends `{"text": …}`, all that is written so far, as it grows. Answered with a `Written`."""

    kind: Literal["write_reply"] = "write_reply"
    model: str
    revision: str = ""  # Of a model on the hub. Empty is the latest.
    precision: str = "auto"
    tuning: str = "lora"
    thinking: str = "auto"
    prompt: tuple[Message, ...]
    temperature: float
    max_new_tokens: int
    seed: int


class Written(BaseModel):
    completion: Completion
    seconds: float


class Split(BaseModel):
    name: str
    path: Path
    longest_prompts: list[int]


class Hardware(BaseModel):
    """What a run would get on the worker."""

    is_gpu: bool = False
    memory_bytes: int = 0


class Finding(BaseModel):
    subject: str
    level: Literal["good", "warning", "error"]
    text: str


class Preflight(BaseModel):
    kind: Literal["preflight"] = "preflight"
    spec: RunSpec
    reward: RewardSpec | None = None
    splits: list[Split]  # Training first.
    groups: int = 0
    hardware: Hardware = Hardware()
    known: list[Finding] = []  # Found without the model, and shown while the rest is awaited.


class Findings(BaseModel):
    findings: list[Finding]
    groups: list[GroupRecord] = []


Request = Annotated[
    DraftCriteria | CheckJudge | Embed | FitLearnedReward | ScoreGroups | TryReward | WriteReply | Preflight,
    Field(discriminator="kind"),
]
