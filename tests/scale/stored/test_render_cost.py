"""A watched run's fragments are rendered for every step."""

import pytest
from django.template import Context, Engine, engines
from django.utils.safestring import mark_safe

from tests.support import records
from webapp.queries.dashboard import dashboard_fragments, dashboard_runs


@pytest.mark.django_db
def test_a_step_is_rendered_in_few_queries(django_assert_max_num_queries):
    attempt = records.claimed(records.make_run(steps=100))
    records.report(attempt, *map(records.step_done, range(1, 13)), records.evaluated(12))
    attempt.run.checkpoints.create(step=12, size_bytes=1)
    with django_assert_max_num_queries(27):
        run = dashboard_runs().get()
        fragments = dashboard_fragments(run, run.sequence - 2)
    assert "Rollouts at step 12" in fragments["latest_groups"]


@pytest.mark.parametrize("text", ["", "<b>", "12345", "123456", "e\u0301" * 5, "\u0958" * 3, mark_safe("<i>"), 7, None])
@pytest.mark.parametrize("most", [0, 5, "5", "x"])
def test_text_is_shortened_and_escaped_just_as_django_does_it(text, most):
    source, values = "{{ text|truncatechars:most }}", {"text": text, "most": most}
    assert engines["django"].from_string(source).render(values) == Engine().from_string(source).render(Context(values))
