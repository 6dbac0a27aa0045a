"""The dashboard's socket, on a real web server. On Redis, this goes through the channel layer."""

import pytest
from asgiref.sync import async_to_sync
from django.conf import settings
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support import records
from tests.support.processes import refreshed, serving
from webapp.consumers import RunConsumer
from webapp.models import Role, User

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def watch(start, client):
    _, site = serving(start)

    def watch(run_id, role=Role.RESEARCHER, origin=site):
        headers = {}
        if role:
            client.force_login(User.objects.filter(role=role).first() or records.make_user(role, role))
            headers["Cookie"] = f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"
        return connect(
            f"ws{site.removeprefix('http')}/ws/runs/{run_id}/", origin=origin, additional_headers=headers, proxy=None
        )

    return watch


def test_only_a_researcher_on_our_own_page_may_connect(watch):
    run = records.make_run()
    for arguments in ({"role": None}, {"role": Role.EXPERT}, {"origin": "http://127.0.0.1:1"}, {"origin": None}):
        with pytest.raises(InvalidStatus, match="403"):
            watch(run.pk, **arguments)
    with pytest.raises(InvalidStatus, match="403"):
        watch(run.pk + 1)


def test_a_page_gets_what_it_missed_and_then_what_changes_until_it_loses_access(watch):
    run = records.make_run(steps=10_000)
    attempt = records.claimed(run)
    records.report(attempt, records.step_done(1, reward=0.111))
    seen = refreshed(run).sequence
    records.report(attempt, records.step_done(2, reward=0.222))

    with watch(run.pk) as socket:
        socket.send(str(seen))
        missed = socket.recv(30)
        assert "0.222" in missed
        assert "0.111" not in missed
        assert 'id="run-controls"' in missed

        records.report(attempt, records.step_done(3, reward=0.333))
        changed = socket.recv(30)
        assert "Step 3 of" in changed
        assert "0.222" not in changed
        assert 'id="run-controls"' not in changed

        User.objects.update(is_active=False)

        def keep_training():
            for step in range(4, 200):
                records.report(attempt, records.step_done(step))
                socket.recv(30)

        with pytest.raises(ConnectionClosed, match="4403"):
            keep_training()


def test_signing_out_ends_the_stream_of_a_run_that_is_doing_nothing(watch, client):
    run = records.make_run()
    with watch(run.pk) as socket:
        socket.send(f"{run.sequence} 1")
        client.logout()
        with pytest.raises(ConnectionClosed, match="4403"):
            socket.recv(30)


def test_a_page_that_closes_as_an_update_is_sent_is_no_error(caplog):
    consumer, tried = RunConsumer(), []

    async def to_a_closed_page(message):
        tried.append(message["type"])
        raise OSError

    async def allowed():
        return True

    consumer.base_send, consumer._may_watch, consumer._run_id = to_a_closed_page, allowed, records.make_run().pk
    async_to_sync(consumer._forward)(-1)
    assert tried == ["websocket.send"]
    assert "failed" not in caplog.text
