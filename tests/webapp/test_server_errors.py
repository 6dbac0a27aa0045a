import errno
import sqlite3
from contextlib import closing

import pytest
from django.db import OperationalError, connection

from tests.support.review import make_queue
from tests.support.workspace import Tab, add_items
from webapp.models import Label


@pytest.mark.parametrize(
    ("error", "status", "told"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 507, "disk is full"),
        (OperationalError("database or disk is full"), 507, "disk is full"),
        (OperationalError("database is locked"), 503, "database is not answering"),
        (ZeroDivisionError(), 500, "Something went wrong"),
    ],
)
def test_a_failure_that_will_pass_is_named(researcher, monkeypatch, error, status, told):
    def fail(*_):
        raise error

    monkeypatch.setattr("webapp.views.review.queues_of", fail)
    researcher.raise_request_exception = False
    for accept in ("text/html", "*/*"):
        response = researcher.get("/review/", headers={"Accept": accept})
        assert (response.status_code, told in response.text) == (status, True)
        assert "Nothing was changed" not in response.text  # Part of a request may have been.


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite has one lock for all writers.")
def test_a_label_that_outwaits_a_purges_lock_is_refused_plainly_and_can_be_sent_again(transactional_db):
    tab = Tab()
    tab.client.raise_request_exception = False
    queue = make_queue(experts=[tab.expert], questions={"rating_top": 5})
    add_items(queue, 2)
    tab.open(queue)
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as purge:
        purge.execute("BEGIN EXCLUSIVE")  # As VACUUM does.
        connection.cursor().execute("PRAGMA busy_timeout = 10")
        refused = tab.post(rating="3")
        connection.close()  # The next has the usual patience.
    assert (refused.status_code, "not answering" in refused.json()["message"]) == (503, True)
    assert "X-Kept" not in refused  # So the page keeps its copy of the answers.
    tab.send(rating="3")
    assert Label.objects.get().answers.rating == 3
