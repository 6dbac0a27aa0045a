"""A judge that can be taken down, and comes back at the same address."""

import threading

from benchmarks.faults.servers import lasting_port
from benchmarks.overlap_speed import SlowJudge

# It sets the run's pace, which leaves the cores to the processes that are recovering.
_SECONDS_A_CALL = 0.4


class Judge:
    def __init__(self) -> None:
        self._port = lasting_port()
        self.start()
        self.url = self.server.url

    def start(self) -> None:
        self.server = SlowJudge(self._port, _SECONDS_A_CALL, most_words=1)
        self.server.handle_error = lambda *_: None  # type: ignore[method-assign]  # A killed engine hangs up.
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def crash(self) -> None:
        self.server.shutdown()
        self.server.server_close()

    close = crash
