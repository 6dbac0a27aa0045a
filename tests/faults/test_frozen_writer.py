import sqlite3
from contextlib import closing

import psutil
import pytest
from django.db import connection

from tests.support.processes import GRADELOOP, on_test_database, wait_for
from webapp.models import Worker

pytestmark = [
    pytest.mark.slow,
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL takes its locks back by itself."),
]


def can_write(seconds):
    with closing(sqlite3.connect(connection.settings_dict["NAME"], seconds, isolation_level=None)) as database:
        try:
            return bool(database.execute("BEGIN IMMEDIATE"))
        except sqlite3.OperationalError:
            return False


def test_up_replaces_a_worker_that_freezes_while_it_writes_to_sqlite(start):
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    assert server.site
    wait_for(Worker.objects.exists)
    worker = server.find("worker")

    def is_frozen_in_a_write():
        worker.suspend()
        wait_for(lambda: worker.status() == psutil.STATUS_STOPPED, every=0)
        if not (caught := not can_write(1)):
            worker.resume()
        return caught

    wait_for(is_frozen_in_a_write, every=0)  # It writes a heartbeat every two seconds.
    assert can_write(120)
    server.printed("(The worker is frozen)")
    wait_for(lambda: Worker.objects.count() == 2)
    assert not worker.is_running()
