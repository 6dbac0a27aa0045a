"""Runs a command, and kills it with all that it started when standard input closes, as it does when the caller dies.

Start it in a session of its own. It exits as the command did, with 128 added to a signal's number.
"""

import os
import signal
import subprocess
import sys
import threading


def _end_with_the_caller() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL)
    sys.exit(status if status >= 0 else 128 - status)
