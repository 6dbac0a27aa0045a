from importlib.metadata import version

from django.template.loader import render_to_string
from django.utils import timezone

from webapp.evidence.card import card_text
from webapp.evidence.dossier import Dossier
from webapp.evidence.findings import Findings
from webapp.models import Run


def model_card(run: Run, step: int, *, merged: bool, name: str = "") -> str:
    """Markdown. `name` is its repository on the Hub, if it is to have one."""
    merged = merged or run.spec.tuning == "full" or run.objective.makes == "reward"  # These have no adapter to give.
    return card_text(Dossier(run, step), merged=merged, name=name)


def evidence_report(run: Run, step: int) -> str:
    """One HTML file that loads nothing and runs no script."""
    dossier = Dossier(run, step)
    made = {"made_at": timezone.now(), "made_with": version("gradeloop")}
    return render_to_string(
        "evidence/report.html", {"run": run, "dossier": dossier, "findings": Findings(dossier), **made}
    )
