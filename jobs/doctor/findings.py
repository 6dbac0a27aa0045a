from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A fault stops work or has lost some. A warning may be just what the operator meant."""

    state: Literal["ok", "warning", "fault", "skipped"]
    message: str
