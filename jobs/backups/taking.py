"""Writes a backup while the server and its runs go on. It changes nothing, so it can precede an upgrade."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

from django.conf import settings
from django.utils import timezone

from jobs.backups.archive import Manifest, StoredTable, Writer
from jobs.backups.snapshot import TRIES, MovedOn, Snapshot, add_judge_cache, take_snapshot, working_folder
from jobs.backups.stored import INDEX_TABLES, StoredFiles
from rewards.refusals import Refusal
from webapp.queries.tables import (
    applied_migrations,
    columns_of,
    frozen_database,
    outgrown_columns,
    rows_of,
    tables_after,
    unknown_among,
)
from workers.durable import flush_draft, move_into_place


def take_backup(target: Path, say: Callable[[str], None]) -> Manifest:
    home, migrations = settings.ENV.home, applied_migrations()
    if unknown := unknown_among(migrations):
        raise Refusal(f"A later Gradeloop has used this database ({'.'.join(unknown[0])}). Back it up with that.")
    tables = tables_after(migrations)
    if "webapp_run" not in tables:
        raise Refusal("There is nothing to back up. Set GRADELOOP_HOME and DATABASE_URL as they are for the server.")
    manifest = Manifest(version=version("gradeloop"), created_at=timezone.now(), home=str(home), migrations=migrations)
    manifest.has_many_homes = bool(settings.ENV.artefact_url)
    with working_folder(home) as working, _new_zip(target) as archive:
        writer = Writer(archive, manifest)
        stored = StoredFiles(tables, working / "stored")
        stored.gather()
        for tried in range(1, TRIES + 1):
            with suppress(MovedOn), frozen_database():
                attempts = dict(tables["webapp_run"]._base_manager.values_list("key", "attempt_number"))
                stored.gather()
                in_store = stored.runs()
                in_home = {key: attempt for key, attempt in attempts.items() if key not in in_store}
                snapshot = take_snapshot(home, working / "held", in_home)
                stored.add_to(snapshot, is_last_try=tried == TRIES)
                say("Writing the database")
                for name, model in tables.items():
                    table = StoredTable(columns=columns_of(model), outgrown=outgrown_columns(model))
                    writer.add_table(name, table, () if name in INDEX_TABLES else rows_of(model))
                break
        else:
            raise Refusal("Runs kept starting or saving checkpoints while their files were listed. Try again.")
        add_judge_cache(snapshot, home)
        _write_files(writer, snapshot, say)
        writer.finish()
    return manifest


def _write_files(writer: Writer, snapshot: Snapshot, say: Callable[[str], None]) -> None:
    say(f"Writing {len(snapshot.files):,} files")
    for name, (source, size) in snapshot.files.items():
        try:
            writer.add_file(name, source, size)
        except FileNotFoundError:
            raise Refusal(f"{name} was deleted from the home before it could be read. Try again.") from None
    for name, target in snapshot.symbolic_links.items():
        writer.add_symbolic_link(name, target)


@contextmanager
def _new_zip(target: Path) -> Iterator[ZipFile]:
    """Only its owner can read it, and it takes its name only once it is whole."""
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}-", delete=False) as draft:
        try:
            with ZipFile(draft, "w") as archive:
                yield archive
            draft.flush()
            flush_draft(Path(draft.name))
            move_into_place(Path(draft.name), target)
        finally:
            Path(draft.name).unlink(missing_ok=True)
