"""A database from before the chart summaries, the rollouts' copied columns and the stock is given all three.

Migration 0006 runs today's code on the tables as they were then. This fails if that code comes to need more.
"""

import pytest
from django.core.management import call_command
from django.db import connection

from tests.scale.stored.test_labelling import kept, muddled_queue
from tests.support import records
from webapp.actions.assignments import next_assignment
from webapp.models import ChartSummary, Rollout


def derived():
    summaries = ChartSummary.objects.order_by("width", "last_step").values_list("run", "width", "last_step", "spreads")
    copied = Rollout.objects.order_by("pk").values_list("group_run_id", "group_step", "group_split", "group_tied")
    return list(summaries), list(copied), kept()


@pytest.mark.django_db(transaction=True)
def test_an_older_database_ends_up_as_if_it_had_been_written_today():
    attempt = records.claimed(records.make_run(steps=100))
    for step in range(1, 23):
        records.report(attempt, records.step_done(step, reward=step / 100))
        if step % 10 == 0:
            records.report(attempt, records.evaluated(step, reward=step / 50))
    records.make_run()
    queue, experts = muddled_queue()
    assert next_assignment(queue, experts[1])
    expected = derived()
    assert [summary[1:3] for summary in expected[0]] == [(10, 10), (10, 20), (20, 20)]

    try:
        call_command("migrate", "webapp", "0004", verbosity=0)
        assert ChartSummary._meta.db_table not in connection.introspection.table_names()
    finally:
        call_command("migrate", "webapp", verbosity=0)
    assert derived() == expected
