"""A run's dashboard as named fragments. The page and the socket both render from here, so they cannot differ."""

import json

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from webapp.models import Run
from webapp.queries.audits import RunAudit
from webapp.queries.charts import chart_data
from webapp.queries.checkpoints import scored_checkpoints
from webapp.queries.rollouts import latest_groups
from webapp.queries.runs import summarise
from webapp.queries.tiles import run_tiles

FRAGMENTS = (
    "controls",
    "progress",
    "alerts",
    "diagnosis",
    "tiles",
    "next",
    "audit",
    "latest_groups",
    "checkpoints",
    "data",
)


def dashboard_runs() -> QuerySet[Run]:
    return Run.objects.select_related(
        "dataset_version__dataset", "reward_version__reward", "created_by", "stage__pipeline"
    )


def dashboard_fragments(run: Run, after: int = 0) -> dict[str, SafeString]:
    """Each fragment's root has an id to swap it by. The charts' data leaves out what came up to sequence `after`."""
    audit, summary = RunAudit(run), summarise(run)
    context = {
        "audit": audit,
        "run": run,
        "summary": summary,
        "tiles": list(run_tiles(run, summary)),
        "panel": latest_groups(run),
        "chart_data": json.dumps(chart_data(run, after) | {"audits": audit.chart_data()}, separators=(",", ":")),
        "checkpoints": scored_checkpoints(run),
        "attempt": run.attempts.exclude(setup=[]).last(),
    }
    # Only where a reward can be gamed is the lack of an audit worth telling.
    has_audit = run.is_steered or (run.has_scored_rollouts and audit.is_expected)
    shown = {"audit": has_audit, "latest_groups": run.stores_rollouts}
    return {name: render_to_string(f"runs/live/{name}.html", context) for name in FRAGMENTS if shown.get(name, True)}
