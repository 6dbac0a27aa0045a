import argparse
import json

from jobs.backups.archive import Reader, opened_backup
from jobs.cli.startup import load_settings, migrate, say, turn_to_migrate
from rewards.refusals import Refusal


def run(arguments: argparse.Namespace) -> int:
    say(f"Checking {arguments.file}")
    with opened_backup(arguments.file) as backup:
        if not arguments.check:
            _restore(backup, arguments.file.name)
    print(json.dumps({"file": str(arguments.file), "restored": not arguments.check, **backup.manifest.summary()}))
    return 0


def _restore(backup: Reader, name: str) -> None:
    load_settings()
    from jobs.backups.restoring import restore_backup
    from jobs.storing.adopting import store_home
    from webapp.actions.changes import record_change
    from webapp.artefacts import StoreError, has_store

    with turn_to_migrate():
        try:
            restore_backup(backup, say)
        except OSError as error:
            cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
            raise Refusal(f"The backup could not be restored: {cause}. Mend that, and restore it again.") from None
        migrate()
        record_change(None, "Restored a backup", name)
    if has_store():
        try:
            store_home(say)
        except StoreError as error:
            advice = "Mend that, then run `gradeloop store` before any worker starts."
            raise Refusal(
                f"The backup is restored to the home, but not to the store. {error.message} {advice}"
            ) from None
