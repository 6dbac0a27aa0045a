"""What a leader knows of its attempt's other nodes."""

import time
from collections.abc import Callable

from webapp.actions.followers import silence_of
from webapp.models import Attempt

_POLL_SECONDS = 0.2
# A node whose leader has gone ends well within this, or is ended once the attempt has been.
_PARTING_SECONDS = 3


class Followers:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._rows = list(attempt.followers.all())
        self._silence = ""

    def look(self) -> None:
        if self._rows:
            self._rows = list(self._attempt.followers.all())

    @property
    def fault(self) -> str:
        return self._silence or next((follower.fault for follower in self._rows if follower.fault), "")

    @property
    def are_leaving(self) -> bool:
        return any(follower.leaving for follower in self._rows)

    @property
    def ran_out_of_memory(self) -> bool:
        return any(follower.out_of_memory for follower in self._rows)

    def hear_out(self, meanwhile: Callable[[], object]) -> None:
        """Once node 0 has ended, which may be only because another did."""
        self.look()
        leases = {follower.pk: follower.lease_expires_at for follower in self._rows}
        deadline = time.monotonic() + _PARTING_SECONDS
        while running := [follower for follower in self._rows if follower.started and not follower.ended]:
            if time.monotonic() > deadline:
                silent = (follower for follower in running if follower.lease_expires_at == leases[follower.pk])
                self._silence = next(map(silence_of, silent), "")
                return
            time.sleep(_POLL_SECONDS)
            meanwhile()
            self.look()
