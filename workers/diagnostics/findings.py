"""What a diagnostic has found. Each step writes a file, which a step that is done again replaces."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel

from workers.folder import RunFolder

Framing = Literal["external", "own", "marked"]
FRAMINGS: tuple[Framing, ...] = get_args(Framing)
Finding = TypeVar("Finding", bound=BaseModel)


class Continuation(BaseModel):
    text: str
    truncated: bool
    reward: float | None
    error: str = ""
    corrects: bool | None


class ProbedExample(BaseModel):
    index: int
    question: str
    reference: str
    planted: str = ""
    from_column: bool = False
    left_out: str = ""  # Why it counts towards nothing.
    continuations: dict[Framing, Continuation] = {}
    radius: float | None = None


class ProbeStep(BaseModel):
    examples: list[ProbedExample]


class ModuleOverlap(BaseModel):
    """Of two updates to one tensor. The products add up over tensors, which cosines do not."""

    name: str
    product: float
    first_squared: float
    second_squared: float
    principal_angles: list[float] = []  # In degrees, rising.


class LinePoint(BaseModel):
    position: float | None  # From 0 at the first update to 1 at the second. None is the base model.
    cross_entropy: float | None
    examples: int
    tokens: int


class GeometryStep(BaseModel):
    """A step fills in one part."""

    modules: list[ModuleOverlap] = []
    adapters: int = 0  # How many of the two updates are plain LoRA.
    start_cosine: float | None = None  # Between their A matrices, where those have the same shapes.
    cka: list[float | None] = []  # After each layer.
    prompts: int = 0
    point: LinePoint | None = None


def write_finding(folder: RunFolder, step: int, finding: BaseModel) -> None:
    path = _path(folder, step)
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(finding.model_dump_json(exclude_defaults=True), "utf-8")
    draft.replace(path)


def read_findings(folder: RunFolder, steps: int, kind: type[Finding]) -> Iterator[Finding]:
    """Raises FileNotFoundError if one has been deleted."""
    for step in range(1, steps + 1):
        yield kind.model_validate_json(_path(folder, step).read_bytes())


def _path(folder: RunFolder, step: int) -> Path:
    return folder.path / "findings" / f"step-{step}.json"
