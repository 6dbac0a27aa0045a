"""The real supervisor and the real engine in one process, in step with each other, so nothing is left to timing."""

import threading

import pytest
from django.db import connection

from jobs import supervisor
from jobs.dispatch import train_next
from tests.support.processes import wait_for
from workers.engine.__main__ import run_attempt
from workers.engine.attempt import Attempt
from workers.folder import RunFolder

ALWAYS = {"kind": "regex", "pattern": "(?s).*", "name": "always"}


def supervised(run, after=None, before_ending=lambda: None):
    """Sees one attempt through. `after` maps a step to what someone does as it ends, which must send a command."""
    end_step = Attempt.end_step

    def commands():
        return len(list(run.folder.commands().read()))

    def steered_end(attempt, batch, metrics):
        if act := (after or {}).get(batch.context.step):
            sent = commands()
            act()
            wait_for(lambda: commands() > sent)
        end_step(attempt, batch, metrics)

    class EngineThread(threading.Thread):
        def __init__(self, command, **_):
            super().__init__(daemon=True)
            self._attempt = int(command[-1])
            self.start()

        def run(self):
            run_attempt(RunFolder(run.folder.path), self._attempt)
            before_ending()
            connection.close()

        def poll(self):
            return None if self.is_alive() else 0

        def beat(self):
            pass

        def kill(self):
            self.join()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(supervisor, "_LOOK_SECONDS", 0)
        patch.setattr(supervisor, "_POLL_SECONDS", 0.02)
        patch.setattr(supervisor, "GuardedProcess", EngineThread)
        patch.setattr(Attempt, "end_step", steered_end)
        assert train_next(threading.Event(), run.pk)
    run.refresh_from_db()
