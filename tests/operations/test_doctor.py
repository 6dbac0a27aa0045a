import json
import os
import socket
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from jobs.cli.main import main
from jobs.devices import Device
from jobs.doctor import host
from tests.support.processes import gradeloop
from tests.support.records import make_dataset, make_run
from webapp.actions.workers import report_worker
from webapp.models import Checkpoint, Dataset, DeviceReport, Run, RunState, Worker

pytestmark = pytest.mark.django_db(transaction=True)


def read(output):
    found = {}
    for line in map(json.loads, output.splitlines()):
        found.setdefault(line["check"], []).append(f"{line['state']}: {line['message']}")
    return found


@pytest.fixture
def doctor(capsys):
    """One check's exit status and findings, on the test's database."""

    def examine(check):
        status = main(["doctor", "--json", check])
        return status, read(capsys.readouterr().out)[check]

    return examine


def test_a_new_installation_has_no_fault_and_is_left_unmigrated(installation):
    env = installation()
    for _ in range(2):
        result = gradeloop("doctor", "--json", env=env)
        found = read(result.stdout)
        assert result.returncode == 0, result.stdout
        assert found["database"][0].startswith("warning: It is empty.")
    assert list(found) == [
        "settings",
        "home",
        "database",
        "broker",
        "store",
        "artefacts",
        "workers",
        "training",
        "sandbox",
        "languages",
    ]
    assert found["workers"] == ["skipped: It needs a fully migrated database."]
    assert not list(Path(env["GRADELOOP_HOME"]).glob("*.sqlite3"))
    assert gradeloop("doctor", "heartbeat", env=env).returncode == 1


def test_services_that_refuse_or_hang_are_faults_that_hide_nothing_else_and_show_no_password(tmp_path):
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as mute:
        refusing.bind(("127.0.0.1", 0))
        env = os.environ | {
            "GRADELOOP_HOME": str(tmp_path / "home"),
            "DATABASE_URL": f"postgresql://gradeloop:Tr0ub4dor-3@127.0.0.1:{mute.getsockname()[1]}/gradeloop",
            "BROKER_URL": f"redis://:Tr0ub4dor-3@127.0.0.1:{refusing.getsockname()[1]}/0",
        }
        result = gradeloop("doctor", "--json", "--timeout", 10, "database", "broker", "settings", env=env)
    found = read(result.stdout)
    assert found["database"] == ["fault: No answer within 10 s."]
    assert "Connection refused" in found["broker"][0]
    assert found["settings"] == ["ok: No public address is set."]
    assert (result.returncode, result.stderr) == (1, "gradeloop: 2 faults, in: database, broker.\n")
    assert "Tr0ub4dor" not in result.stdout


@pytest.mark.slow
def test_a_damaged_embedded_database_is_a_fault(installation):
    env = installation(embedded=True)
    assert gradeloop("sign-in-link", env=env).returncode == 0
    file = Path(env["GRADELOOP_HOME"], "gradeloop.sqlite3")
    with closing(sqlite3.connect(file)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'webapp_user'").fetchone()
        (size,) = database.execute("PRAGMA page_size").fetchone()
    with file.open("r+b") as content:
        content.seek((page - 1) * size)
        content.write(bytes(size))
    result = gradeloop("doctor", "database", env=env)
    assert result.returncode == 1
    assert "Restore a backup." in result.stdout


def test_migrations_that_are_pending_or_from_a_later_version_are_told_apart(doctor):
    status, (finding,) = doctor("database")
    assert (status, finding.split()[:2]) == (0, ["ok:", connection.display_name])
    recorder = MigrationRecorder(connection)
    try:
        recorder.record_unapplied("sessions", "0001_initial")
        assert doctor("database") == (0, ["warning: The next start applies 1 migration. Back up first."])
        recorder.record_applied("webapp", "9999_later")
        later = "fault: A later Gradeloop has migrated it (webapp.9999_later). Upgrade this one."
        assert doctor("database") == (1, [later])
    finally:
        recorder.record_applied("sessions", "0001_initial")
        recorder.record_unapplied("webapp", "9999_later")


def test_files_that_the_home_lacks_are_named(doctor, configure, tmp_path):
    run = make_run()
    Checkpoint.objects.create(run=run, step=3, size_bytes=1)
    run.folder.checkpoint_path(3).mkdir(parents=True)
    assert doctor("artefacts") == (0, ["ok: 1 dataset version and 1 checkpoint are in the home."])

    configure(home=tmp_path)
    advice = "Check GRADELOOP_HOME, or restore a backup."
    lost = f"version 1 of “Sums”, the checkpoint at step 3 of run {run.pk}"
    assert doctor("artefacts") == (1, [f"fault: The home lacks {lost}. {advice}"])
    Run.objects.update(state=RunState.RUNNING)
    assert doctor("artefacts") == (1, [f"fault: The home lacks version 1 of “Sums”. {advice}"])


def test_a_name_cannot_steer_the_terminal(configure, tmp_path, capsys):
    make_dataset()
    Dataset.objects.update(name="Sums\x1b[2J\nok")
    configure(home=tmp_path)
    main(["doctor", "artefacts"])
    assert capsys.readouterr().out.startswith("fault    artefacts  The home lacks version 1 of “Sums [2J ok”.")


def test_workers_are_counted_and_only_one_on_this_host_is_a_heartbeat(doctor):
    make_run()
    assert doctor("workers")[1][0].startswith("warning: None is ready, with 1 run queued.")
    shared = [DeviceReport("GPU-1", "GPU 0", "gpu")]
    report_worker("far", "another-host", shared, "", None, leaving=False)
    assert doctor("heartbeat")[0] == 1
    report_worker("near", socket.gethostname(), shared, "", None, leaving=False)
    assert doctor("workers") == (0, ["ok: 2 workers ready, with 1 device."])
    assert doctor("heartbeat")[0] == 0

    Worker.objects.filter(name="near").update(silent_from=timezone.now() - timedelta(minutes=1))
    assert doctor("workers")[1][1].startswith("warning: near has been silent since")
    assert doctor("heartbeat")[0] == 1


def test_a_missing_toolchain_is_a_warning(doctor, monkeypatch, tmp_path):
    doctor("sandbox")  # It is chosen while the PATH is whole.
    monkeypatch.setenv("PATH", str(tmp_path))
    status, (*missing, working) = doctor("languages")
    assert (status, working) == (0, "ok: Code tests can run Python.")
    assert missing[0].startswith("warning: JavaScript cannot be run: `node` is not on the PATH.")


def test_risky_settings_are_warnings(doctor, configure, tmp_path):
    tmp_path.chmod(0o755)
    configure(home=tmp_path, debug=True, public_url="http://lab.example.org", model_roots=[tmp_path, tmp_path / "no"])
    status, findings = doctor("settings")
    warned = [finding.split()[1] for finding in findings if finding.startswith("warning")]
    assert (status, warned) == (0, ["GRADELOOP_DEBUG", "GRADELOOP_PUBLIC_URL", "GRADELOOP_MODEL_ROOTS"])
    assert "chmod o-rwx" in doctor("home")[1][1]


@pytest.mark.parametrize(
    ("installed", "status", "last"),
    [
        ({"torch": "2.13.0", "vllm": "0.32.0"}, 0, "ok: torch 2.13.0, transformers 1, trl 1, peft 1, on GPU 0."),
        ({"torch": "2.13.0+cpu"}, 1, "fault: There is a GPU, but this build of torch cannot use one."),
        ({"vllm": ""}, 0, "warning: There is a GPU, but no vLLM"),
        ({"trl": "", "peft": ""}, 0, "warning: This host cannot train without trl, peft."),
    ],
)
def test_the_libraries_must_suit_the_devices(doctor, monkeypatch, installed, status, last):
    monkeypatch.setattr(host, "local_devices", lambda: (Device("GPU-1", "0", "GPU 0"),))
    monkeypatch.setattr(host, "_version", lambda package: installed.get(package, "1"))
    found_status, findings = doctor("training")
    assert found_status == status
    assert findings[-1].startswith(last)


@pytest.mark.parametrize(("words", "cause"), [(["databse"], "“database”"), (["--timeout", "nan"], "must be above 0")])
def test_a_wrong_argument_is_refused(words, cause, capsys):
    assert main(["doctor", *words]) == 1
    assert cause in capsys.readouterr().err
