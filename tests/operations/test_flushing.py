"""No test can cut the power, so these watch what reaches `fsync`, and when."""

import errno
import os
import stat
from pathlib import Path

import pytest

from jobs.backups import restoring
from jobs.backups.archive import opened_backup
from tests.support.records import make_dataset
from webapp.models import Dataset
from workers.folder import CheckpointState, RunFolder


@pytest.fixture
def flushed(monkeypatch):
    """The inode of each thing flushed, with the names that a folder held then."""
    seen, fsync = [], os.fsync

    def watch(descriptor):
        status = os.fstat(descriptor)
        names = {entry.name for entry in os.scandir(descriptor)} if stat.S_ISDIR(status.st_mode) else None
        seen.append((status.st_ino, names))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    return seen


def assert_lasts(folder, flushed):
    assert {path.stat().st_ino for path in (folder, *folder.rglob("*"))} <= {inode for inode, _ in flushed}
    assert any(inode == folder.parent.stat().st_ino and folder.name in names for inode, names in flushed)


def publish(run, step):
    draft = run.path / "draft"
    (draft / "rank-0").mkdir(parents=True)
    (draft / "rank-0" / "weights").write_text("weights")
    run.publish_checkpoint(draft, CheckpointState(step=step), keep=1)


def test_a_checkpoint_is_on_the_disk_before_the_older_one_goes(tmp_path, flushed):
    run = RunFolder(tmp_path)
    publish(run, 1)
    flushed.clear()
    publish(run, 2)
    assert_lasts(run.checkpoint_path(2), flushed)
    assert {"step-1", "step-2"} in [names for _, names in flushed]
    assert run.checkpoint_steps() == [2]


def test_an_imported_dataset_is_on_the_disk(db, flushed, tmp_path, configure):
    configure(home=tmp_path)
    assert_lasts(make_dataset().path("train").parent, flushed)


def failing_with(number, *, for_folders):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode) == for_folders:
            raise OSError(number, os.strerror(number))

    return fsync


def test_a_file_system_that_flushes_no_folders_still_takes_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing_with(errno.EINVAL, for_folders=True))
    publish(RunFolder(tmp_path), 1)
    assert RunFolder(tmp_path).checkpoint_steps() == [1]


def test_a_checkpoint_that_the_disk_cannot_hold_does_not_replace_the_last(tmp_path, monkeypatch):
    run = RunFolder(tmp_path)
    publish(run, 1)
    monkeypatch.setattr(os, "fsync", failing_with(errno.ENOSPC, for_folders=False))
    with pytest.raises(OSError, match="No space left"):
        publish(run, 2)
    assert run.last_checkpoint().step == 1


def test_an_import_fails_if_its_name_cannot_be_flushed(db, tmp_path, configure, monkeypatch):
    configure(home=tmp_path)
    fsync = os.fsync

    def failing_above_the_draft(descriptor):
        if os.fstat(descriptor).st_ino == (tmp_path / "datasets").stat().st_ino:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing_above_the_draft)
    with pytest.raises(OSError, match="Input/output error"):
        make_dataset()
    assert not Dataset.objects.exists()


def test_a_restore_flushes_its_files_before_it_fills_the_database(db, flushed, tmp_path, configure, monkeypatch):
    configure(home=tmp_path)
    checked = []

    def fill_database(_backup):
        for name in ("runs", "datasets"):
            assert_lasts(tmp_path / name, flushed)
            checked.append(name)

    monkeypatch.setattr(restoring, "_fill_database", fill_database)
    with opened_backup(Path(__file__).parent / "releases" / "0.1.zip") as backup:
        restoring.restore_backup(backup, print)
    assert checked == ["runs", "datasets"]
