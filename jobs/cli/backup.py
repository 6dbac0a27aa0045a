import argparse
import json
import time
from pathlib import Path

from django.conf import settings

from jobs.cli.startup import load_settings, say, using_database
from rewards.refusals import Refusal


def run(arguments: argparse.Namespace) -> int:
    load_settings()
    from jobs.backups.taking import take_backup
    from webapp.actions.changes import record_change
    from webapp.queries.tables import is_up_to_date

    target = _new_file(arguments.file)
    with using_database():
        try:
            manifest = take_backup(target, say)
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            raise Refusal(f"The backup could not be written: {error.strerror or error}{where}.") from None
        if is_up_to_date(manifest.migrations):
            record_change(None, "Made a backup", target.name)
    print(json.dumps({"file": str(target), "bytes": target.stat().st_size, **manifest.summary()}))
    return 0


def _new_file(named: Path) -> Path:
    target = named.resolve()
    if target.is_dir():
        target /= time.strftime("gradeloop-%Y%m%dT%H%M%SZ.zip", time.gmtime())
    if target.exists():
        raise Refusal(f"{target} exists already, and a backup overwrites nothing. Name a new file, or a folder.")
    if not target.parent.is_dir():
        raise Refusal(f"There is no folder {target.parent}.")
    if target.is_relative_to(settings.ENV.home):
        raise Refusal(f"A backup inside {settings.ENV.home} would be lost with it. Name a file elsewhere.")
    return target
