"""Python that a model runs as a tool."""

from rewards.programs.inside import cell
from rewards.programs.running import started
from rewards.sandbox.isolation import MEGABYTE, Limits
from rewards.sandbox.process import Stopped


def run_cell(source: str, seconds: float, megabytes: int) -> str:
    """What it printed. Raises a ValueError where the code is at fault, and SandboxFailure where it is not."""
    with started(cell, Limits(seconds, megabytes * MEGABYTE, output_bytes=MEGABYTE), source) as process:
        try:
            return process.finish().decode(errors="replace").replace("\0", "").strip()
        except Stopped as stopped:
            raise ValueError(f"It {stopped}.") from None
