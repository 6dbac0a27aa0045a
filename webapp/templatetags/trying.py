from typing import Any

from django import template

from webapp.forms.trying import JudgingForm, TryForm
from webapp.models import RewardVersion, RubricVersion
from webapp.queries.cases import Subject, case_rows
from webapp.views.trying import REMEMBERED_DATASET

register = template.Library()


@register.inclusion_tag("trying/_pane.html", takes_context=True)
def try_pane(
    context: template.RequestContext, kind: str, version: RewardVersion | RubricVersion | None, saved: bool = False
) -> dict[str, Any]:
    """It tries the saved version, or else whatever is typed in the page's `#tried-form`."""
    subject, request = Subject(kind, version or None), context["request"]
    return {
        "subject": subject,
        "saved": saved,
        "form": TryForm(dataset_id=request.session.get(REMEMBERED_DATASET)),
        "judging": JudgingForm() if kind == "rubric" else None,
        "rerunning": subject.is_being_rerun(),
        "cases": case_rows(subject, request.user),
    }


@register.filter
def terms_of_episodes(version: RewardVersion | RubricVersion | None) -> list[str]:
    terms = version.spec.terms if isinstance(version, RewardVersion) else ()
    return [term.name for term in terms if term.needs().episodes]
