"""The real web server's connections to PostgreSQL, and the benchmarks' care for someone else's database."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.db import connection

from tests.support import records
from tests.support.processes import GRADELOOP, free_port, on_test_database, wait_until_healthy
from webapp.models import Role, Run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs PostgreSQL: use .ci/with-services."),
]


def of_the_server(column="pid"):
    with connection.cursor() as cursor:
        ours = "datname = current_database() AND application_name = 'pooled'"
        cursor.execute(f"SELECT {column} FROM pg_stat_activity WHERE {ours}")
        return {value for (value,) in cursor.fetchall()}


def test_connections_are_used_again_and_outlast_restarts_and_hang_ups(start):
    port = free_port()
    site = f"http://127.0.0.1:{port}"
    start([GRADELOOP, "web", "--port", str(port)], on_test_database(PGAPPNAME="pooled"))
    wait_until_healthy(site)
    with httpx.Client(base_url=site, timeout=120, trust_env=False) as client, ThreadPoolExecutor(60) as threads:

        def statuses(count):
            return set(threads.map(lambda _: client.get("/healthz").status_code, range(count)))

        assert statuses(120) == {200}
        kept = of_the_server()
        assert 0 < len(kept) <= 32
        assert statuses(1) == {200}
        assert kept <= of_the_server()

        assert of_the_server("pg_terminate_backend(pid, 60000)") == {True}
        assert statuses(1) == {200}

        for _ in range(80):  # More than the pool holds, had each been lost with its request.
            with socket.create_connection(("127.0.0.1", port)) as impatient:
                impatient.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert statuses(60) == {200}


def test_a_benchmark_refuses_a_database_with_someones_data():
    records.make_user("someone", Role.ADMIN)
    command = [sys.executable, "-m", "benchmarks.large_home", "--scale", "0.001"]
    done = subprocess.run(command, env=on_test_database(), capture_output=True, text=True, check=False)
    assert (done.returncode, Run.objects.count()) == (2, 0)
    assert "already holds data" in done.stderr
