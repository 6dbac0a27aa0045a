import json

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions.alerts import dismiss_alert
from webapp.models import Alert
from webapp.queries.audits import RunAudit
from webapp.queries.charts import switch_marks
from webapp.queries.dashboard import dashboard_runs
from webapp.run_checks import require_scored_rollouts
from webapp.statistics.audit_alert import HARSH, LENIENT
from webapp.views.offered import offered_if


@allow(RESEARCHERS)
@never_cache
@offered_if(require_scored_rollouts)
def run_audit(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(dashboard_runs(), pk=pk)
    audit = RunAudit(run)
    charts = {"steps": run.definition["steps"], "audits": audit.chart_data(), "switches": switch_marks(run)}
    context = {"run": run, "audit": audit, "chart_data": json.dumps(charts), "lenient": LENIENT, "harsh": HARSH}
    return render(request, "audits/run_audit.html", context)


@allow(RESEARCHERS)
@require_POST
def dismiss(request: SignedInRequest, pk: int, alert_id: int) -> HttpResponse:
    dismiss_alert(get_object_or_404(Alert, run=pk, pk=alert_id), request.user)
    # A live page hears of the change through its socket.
    return HttpResponse(status=204) if request.htmx else redirect("run_audit", pk)
