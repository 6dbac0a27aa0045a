"""Runs the backup commands, and reads a backup with no help from them."""

import json
from zipfile import ZipFile

from tests.support.processes import gradeloop


def succeeds(*arguments, env):
    done = gradeloop(*arguments, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments, env):
    done = gradeloop(*arguments, env=env)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def contents(backup):
    """Each table's rows and each file's bytes, with the home's path as HOME."""
    with ZipFile(backup) as archive:
        manifest = json.loads(archive.read("manifest.json"))

        def read(name):
            return archive.read(name).replace(b'"%s/' % manifest["home"].encode(), b'"HOME/')

        tables = {
            name: [
                dict(zip(table["columns"], json.loads(line), strict=True))
                for line in read(f"database/{name}.jsonl").splitlines()
            ]
            for name, table in manifest["tables"].items()
        }
        stored = {name: name for name in manifest["files"]} | manifest["hard_links"]
        return tables, {name: read(f"home/{first}") for name, first in stored.items()}


def assert_holds_all_of(earlier, later):
    """Every row and file is there as it was. Migrations may have added columns, and the audit log has more lines."""
    (old_tables, old_files), (new_tables, new_files) = contents(earlier), contents(later)
    for name, rows in old_tables.items():
        now = new_tables[name][: len(rows)] if name == "webapp_change" else new_tables[name]
        assert [{column: row[column] for column in rows[0]} for row in now] == rows if rows else not now, name
    assert [name for name, content in old_files.items() if new_files[name] != content] == []
