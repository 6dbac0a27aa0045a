"""Fills an unused installation from a backup. One that is interrupted leaves it unused, so it can be done again."""

import shutil
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import connection, transaction

from jobs.backups.archive import Reader
from jobs.backups.snapshot import files_in, working_folder
from rewards.judges.cache import JUDGE_CACHE
from rewards.refusals import Refusal
from webapp.actions.restoring import load_table, make_room, rebuild_schema, refuse_used_database
from webapp.queries.tables import unknown_among
from workers.durable import flush_in_place
from workers.folder import link_or_copy

# The home made one for itself when the settings were read.
_SECRET_KEY = "secret_key"


def restore_backup(backup: Reader, say: Callable[[str], None]) -> None:
    """It leaves the tables as the backup's release had them, to be migrated."""
    home, manifest = settings.ENV.home, backup.manifest
    if unknown := unknown_among(manifest.migrations):
        raise Refusal(f"This backup is from a later Gradeloop than this one ({'.'.join(unknown[0])}). Upgrade first.")
    refuse_used_database()
    backup.home = str(home)
    with working_folder(home) as working:
        missing = _missing_files(backup, home)
        say(f"Writing {len(missing):,} files")
        _write_files(backup, missing, home, working)
        # Or a power cut could leave rows whose files are empty. Those of an interrupted restore may be unflushed too.
        flush_in_place(
            home, [home / name for name in (*manifest.files, *manifest.hard_links, *manifest.symbolic_links)]
        )
        say("Filling the database")
        _fill_database(backup)


def _missing_files(backup: Reader, home: Path) -> list[str]:
    """A move to another database keeps its home, whose files must then be as the backup has them."""
    manifest = backup.manifest
    names = [*manifest.files, *manifest.hard_links]
    present = {name for name in names if (home / name).exists()} - {_SECRET_KEY}
    changed = [name for name in sorted(present - {JUDGE_CACHE}) if not backup.matches(name, home / name)]
    known = {*names, *manifest.symbolic_links}
    for run in sorted({Path(*Path(name).parts[:2]) for name in names if name.startswith("runs/")}):
        changed += [name for path in files_in(home, home / run) if (name := str(path.relative_to(home))) not in known]
    if changed:
        raise Refusal(
            f"{home} has changed since this backup (see {changed[0]}), and a restore overwrites nothing. "
            "Set GRADELOOP_HOME to a new folder, or stop Gradeloop and back it up again."
        )
    return [name for name in names if name not in present]


def _write_files(backup: Reader, names: list[str], home: Path, working: Path) -> None:
    manifest = backup.manifest
    working.mkdir()
    needed = sum(backup.size(name) for name in names if name not in manifest.hard_links)
    if needed > (free := shutil.disk_usage(home).free):
        raise Refusal(f"The backup's files need {needed / 1e6:,.0f} MB, and {home} has {free / 1e6:,.0f} MB free.")
    for name in names:
        target, draft = home / name, working / "draft"
        if name in manifest.hard_links:
            link_or_copy(home / manifest.hard_links[name], draft)
        else:
            backup.extract(name, draft)
        if name == _SECRET_KEY:
            draft.chmod(0o600)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, target)
    for name, destination in manifest.symbolic_links.items():
        link = home / name
        if not (link.is_symlink() or link.exists()):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(destination)


def _fill_database(backup: Reader) -> None:
    stored, tables = backup.manifest.tables, rebuild_schema(backup.manifest.migrations)
    for name, table in stored.items():
        for column in table.outgrown:
            make_room(tables[name], column)
    with transaction.atomic():
        for name, table in stored.items():
            load_table(tables[name], table.columns, backup.rows(name))
    if connection.vendor == "postgresql":  # Or its first plans would take the tables to be empty.
        connection.cursor().execute("ANALYZE")
