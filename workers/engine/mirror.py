"""Sends an attempt's metrics to a tracker. It is a process of its own, so the tracker cannot harm the training."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from workers.folder import RunFolder
from workers.mirroring import Ending, Entry, MirrorFiles, Opening, Point

_POLL_SECONDS = 0.2


def mirror(tracker_name: str, files: MirrorFiles) -> None:
    """Returns once the feed has ended."""
    from workers.engine.trackers import TRACKERS  # Here, so that a broken install is reported like any other failure.

    tracker, progress = TRACKERS[tracker_name](), files.progress()
    for entry in _following(files):
        match entry:
            case Opening():
                try:
                    tracker.open(entry, progress)
                finally:  # Its run may exist by now, and the next attempt must not make another.
                    files.save(progress)
            case Point() if entry.place > progress.sent:
                tracker.send(entry)
                progress.sent = entry.place
                files.save(progress)
            case Ending():
                tracker.close(entry.outcome)
                return


def _following(files: MirrorFiles) -> Iterator[Entry]:
    read = 0
    while True:
        for number, entry in files.feed.read(after=read):
            read = number
            yield entry
        time.sleep(_POLL_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -P -m workers.engine.mirror", description=__doc__)
    parser.add_argument("tracker")
    parser.add_argument("folder", type=Path)
    parser.add_argument("attempt", type=int)
    arguments = parser.parse_args()
    files = MirrorFiles(RunFolder(arguments.folder), arguments.attempt)
    try:
        mirror(arguments.tracker, files)
    except Exception as error:
        # Only its kind: the message may quote an address or a key.
        files.failure_path.write_text(type(error).__name__, "utf-8")
        raise


if __name__ == "__main__":
    main()
