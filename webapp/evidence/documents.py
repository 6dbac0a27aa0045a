from importlib.metadata import version

from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import mark_safe

from webapp.content_policy import lone_file_policy
from webapp.evidence.card import card_text
from webapp.evidence.dossier import Dossier
from webapp.evidence.findings import Findings
from webapp.models import Run


def model_card(run: Run, step: int, *, merged: bool, name: str = "", has_own_code: bool = False) -> str:
    """Markdown. `name` is its repository on the Hub, if it is to have one."""
    merged = merged or run.spec.tuning == "full" or run.objective.makes == "reward"  # These have no adapter to give.
    # Only a process that has loaded the model can tell, and an export records it.
    has_own_code = has_own_code or run.exports.filter(contents__has_own_code=True).exists()
    return card_text(Dossier(run, step), merged=merged, name=name, has_own_code=has_own_code)


def evidence_report(run: Run, step: int) -> str:
    """One HTML file that loads nothing and runs no script."""
    dossier = Dossier(run, step)
    made = {"made_at": timezone.now(), "made_with": version("gradeloop")}
    style = {"stylesheet": _stylesheet(), "policy": mark_safe(report_policy())}
    return render_to_string(
        "evidence/report.html", {"run": run, "dossier": dossier, "findings": Findings(dossier), **made, **style}
    )


def report_policy() -> str:
    """The report carries it too, so that it holds for a copy on disk."""
    return lone_file_policy(_stylesheet())


def _stylesheet() -> str:
    return render_to_string("evidence/report.css")
