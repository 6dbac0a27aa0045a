from collections.abc import Iterator

from webapp import artefacts
from webapp.models import Run, RunState
from workers.diagnostics.findings import Finding, read_findings


def findings_so_far(run: Run, kind: type[Finding]) -> Iterator[Finding]:
    """A store gets a step's file a little after the database hears of the step."""
    folder, steps = artefacts.fetch(run.folder.path / "findings"), run.step
    if artefacts.has_store() and run.state != RunState.SUCCEEDED:
        steps = min(steps, len(list(folder.glob("*.json"))))
    return read_findings(run.folder, steps, kind)
