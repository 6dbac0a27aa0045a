"""Finding text in rollouts, their prompts and their references, in any letter case."""

from typing import Any

from django.db import connection
from django.db.models import F, Lookup, Q, QuerySet

from webapp.forms.searching import found_in
from webapp.models import Rollout, Run


class _ILike(Lookup):
    """Django's `icontains` compares capitals, for which PostgreSQL cannot use the trigram indexes."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, column_values = self.process_lhs(compiler, connection)
        pattern, pattern_values = self.process_rhs(compiler, connection)
        return f"{column} ILIKE {pattern}", (*column_values, *pattern_values)


def has_text(text: str) -> Q:
    """This reads each rollout that it is asked about, so it suits text that is common, or a few rollouts."""
    return _within(text, "text", "group__prompt_text", "group__reference")


def with_text(run: Run, rollouts: QuerySet[Rollout], text: str) -> tuple[QuerySet[Rollout], QuerySet[Rollout]]:
    """The same matches, by their answer and by their group. Apart, each can come from a trigram index."""
    groups = run.groups.filter(_within(text, "prompt_text", "reference"))
    return rollouts.filter(_within(text, "text")), rollouts.filter(group__in=groups)


def _within(text: str, *fields: str) -> Q:
    if connection.vendor != "postgresql":
        return found_in(text, *fields)
    pattern = f"%{connection.ops.prep_for_like_query(text)}%"
    return Q(*(_ILike(F(field), pattern) for field in fields), _connector=Q.OR)
