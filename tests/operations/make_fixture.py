"""Stores a backup of a small installation, for test_upgrades.py. Add one with each release, and never change one.

    python -m tests.operations.make_fixture /srv/gradeloop tests/operations/releases/NAME.zip

The first is a folder that does not exist yet. The backup records it, so choose one that says nothing of your machine.
"""

import os
import shutil
import socket
import sys
from pathlib import Path

from jobs.cli.startup import set_up


def make_fixture(home, target):
    home.mkdir()
    os.environ.update(GRADELOOP_HOME=str(home), GRADELOOP_SECRET_KEY="public", DATABASE_URL="", BROKER_URL="")
    socket.gethostname = lambda: "worker"
    try:
        set_up()
        from jobs.backups.taking import take_backup
        from tests.support.installation import fill_installation

        fill_installation(home)
        take_backup(target, print)
    finally:
        shutil.rmtree(home)


if __name__ == "__main__":
    make_fixture(*map(Path, sys.argv[1:]))
