import os
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.processes import GRADELOOP, gradeloop, on_test_database, refreshed, wait_for, wait_until_healthy
from tests.support.records import make_run
from webapp.models import Dataset, RunState

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def up(start):
    return lambda: start([GRADELOOP, "up", "--demo", "--port", "0"], on_test_database())


def test_ctrl_c_saves_the_run_and_leaves_nothing_and_the_next_start_goes_on(up, tiny_model):
    server = up()
    port = urlsplit(server.site).port
    assert {
        entry.laddr.ip for entry in psutil.net_connections() if entry.status == "LISTEN" and entry.laddr.port == port
    } == {"127.0.0.1"}
    run = make_run(tiny_model, steps=100_000, checkpoint_every=100_000, keep_best=False)
    wait_for(lambda: refreshed(run).step > 2)

    assert server.press_ctrl_c() == 0
    assert not server.processes()
    assert "Traceback" not in server.output
    assert (refreshed(run).state, run.checkpoints.get().step) == (RunState.QUEUED, run.step)

    saved = run.step
    up()
    wait_for(lambda: refreshed(run).step > saved)
    assert not run.groups.filter(superseded=True).exists()
    assert Dataset.objects.count() == 2


def test_a_dead_web_server_is_started_again_and_killing_the_command_leaves_nothing(up, tiny_model):
    server = up()
    site = server.site
    make_run(tiny_model, steps=100_000)
    wait_for(lambda: server.find("workers.engine"))
    server.find("web").kill()
    server.printed("(Starting it again)")
    wait_until_healthy(site)
    server.process.kill()
    wait_for(lambda: not server.processes(), seconds=30)


def test_a_busy_port_is_refused_with_another_to_try():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = gradeloop("up", "--port", port, env=os.environ)
    assert (result.returncode, result.stderr) == (
        1,
        f"gradeloop: Port {port} is in use. Stop what is using it, or try --port {port + 1}.\n",
    )
