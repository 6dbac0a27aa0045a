"""A run's dashboard as named fragments. The page and the socket both render from here, so they cannot differ."""

import json

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from webapp.models import Run
from webapp.queries.additions import status_counts
from webapp.queries.audits import RunAudit
from webapp.queries.charts import chart_data
from webapp.queries.checkpoints import scored_checkpoints
from webapp.queries.rollouts import latest_groups
from webapp.queries.runs import summarise
from webapp.queries.step_time import step_time
from webapp.queries.tiles import run_tiles

FRAGMENTS = (
    "controls",
    "progress",
    "alerts",
    "additions",
    "diagnosis",
    "tiles",
    "next",
    "step_time",
    "audit",
    "latest_groups",
    "checkpoints",
    "data",
)
_CHECKPOINTS_SHOWN = 5
_NOTICES_SHOWN = 5


def dashboard_runs() -> QuerySet[Run]:
    return Run.objects.select_related(
        "dataset_version__dataset", "reward_version__reward", "created_by", "stage__pipeline"
    )


def dashboard_fragments(run: Run, after: int = 0) -> dict[str, SafeString]:
    """Each fragment's root has an id to swap it by. The charts' data leaves out what came up to sequence `after`."""
    audit = RunAudit(run)
    return shared_fragments(run, audit) | {"data": data_fragment(run, audit, after)}


def shared_fragments(run: Run, audit: RunAudit) -> dict[str, SafeString]:
    """Those that are the same for every page, whatever it has already."""
    summary, checkpoints = summarise(run, audit.standing), scored_checkpoints(run, _CHECKPOINTS_SHOWN)
    context = {
        "audit": audit,
        "run": run,
        "summary": summary,
        "tiles": list(run_tiles(run, summary)),
        "step_time": step_time(run, summary.recent),
        "notices": run.notices[-_NOTICES_SHOWN:],
        "earlier_notices": max(len(run.notices) - _NOTICES_SHOWN, 0),
        "panel": latest_groups(run),
        "checkpoints": checkpoints,
        "older_checkpoints": 0
        if len(checkpoints) < _CHECKPOINTS_SHOWN
        else max(run.checkpoints.count() - len(checkpoints), 0),
        "attempt": run.attempts.exclude(setup=[]).last(),
    }
    if holds := run.is_steered and run.definition.get("hold_additions"):
        context["additions"] = (counts := status_counts(run)) | {"total": sum(counts.values())}
    # Only where a reward can be gamed is the lack of an audit worth telling.
    has_audit = run.is_steered or (run.has_scored_rollouts and audit.is_expected)
    shown = {"audit": has_audit, "additions": holds, "latest_groups": run.stores_rollouts, "data": False}
    return {name: render_to_string(f"runs/live/{name}.html", context) for name in FRAGMENTS if shown.get(name, True)}


def data_fragment(run: Run, audit: RunAudit, after: int, width: int | None = None) -> SafeString:
    data = chart_data(run, after, width) | {"audits": audit.chart_data(thinned=True)}
    return render_to_string("runs/live/data.html", {"chart_data": json.dumps(data, separators=(",", ":"))})
