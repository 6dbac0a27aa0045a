"""The faults. Each returns once it has been applied and taken away again, and leaves the recovery to Gradeloop."""

import random
import signal
import time
import uuid
from collections.abc import Callable
from typing import Any

import psutil

from benchmarks.faults.installation import LEASE_SECONDS, PATIENCE_SECONDS, Installation
from benchmarks.faults.live_run import LiveRun, engines_in
from benchmarks.processes import wait_for

Fault = Callable[[LiveRun, random.Random], None]

_TASKS = ("gradeloop.train_queued_runs", "gradeloop.run_errands")


def _kill(engine: psutil.Process) -> None:
    engine.kill()
    wait_for(lambda: not engine.is_running())


def kill_the_engine(run: LiveRun, _chance: random.Random) -> None:
    _kill(run.engine())


def kill_during_a_checkpoint_write(run: LiveRun, _chance: random.Random) -> None:
    engine = run.engine()

    def is_writing() -> bool:
        return any(run.folder.scratch_path(attempt).glob("checkpoint-*/*"))

    def is_caught() -> bool:
        if engine.status() == psutil.STATUS_ZOMBIE or not is_writing():
            return False
        engine.suspend()
        wait_for(lambda: engine.status() == "stopped", every=0.001)
        if not (caught := is_writing()):
            engine.resume()
        return caught

    attempt = int(engine.cmdline()[-1])
    wait_for(is_caught, PATIENCE_SECONDS, every=0.003)
    _kill(engine)


def damage_the_last_checkpoint(run: LiveRun, chance: random.Random) -> None:
    (engine := run.engine()).suspend()
    wait_for(lambda: engine.status() == "stopped")
    checkpoint = run.folder.checkpoint_path(run.folder.checkpoint_steps()[-1])
    file = checkpoint / chance.choice(["adapter_model.safetensors", "optimizer.pt"])
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0x10
    file.write_bytes(chance.choice([content, content[: len(content) // 2]]))
    _kill(engine)


def kill_the_worker(run: LiveRun, _chance: random.Random) -> None:
    installation, worker = run.installation, run.worker()
    worker.process.kill()
    wait_for(lambda: not worker.processes(), PATIENCE_SECONDS, 0.3)
    installation.workers[installation.workers.index(worker)] = installation.start("worker")


def freeze_the_worker(run: LiveRun, _chance: random.Random) -> None:
    """It is woken once another has the run. On PostgreSQL it freezes with the run's row locked."""
    database, worker, attempt = run.installation.database, run.worker(), run.now.attempt
    with database.run_locked(run.id):  # On SQLite, so that it is not in the middle of a write.
        if run.installation.postgres:
            wait_for(database.someone_waits_for_a_lock)
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
    try:
        if worker in run.installation.workers:
            run.until(lambda: run.now.attempt > attempt or run.now.state == "failed")
        else:  # `gradeloop train`, with nobody to take over. Its lock must still be taken from it.
            run.until(lambda: not engines_in(run.folder.path))
            with database.run_locked(run.id):
                time.sleep(LEASE_SECONDS / 4)
    finally:
        worker.process.send_signal(signal.SIGCONT)


def kill_the_web_server(run: LiveRun, _chance: random.Random) -> None:
    run.installation.web.process.kill()
    run.installation.web.process.wait()
    run.installation.start_web()


def deliver_tasks_twice(run: LiveRun, _chance: random.Random) -> None:
    """It waits until they are taken, which also shows that the workers still hear the broker."""
    with run.installation.broker() as app, app.connection_for_write() as connection:
        for task, task_id in [(task, str(uuid.uuid4())) for task in _TASKS] * 2:
            app.send_task(task, task_id=task_id, queue="gradeloop", connection=connection, ignore_result=True)
        run.until(lambda: not connection.default_channel._size("gradeloop"))


def _restart(server: Any, seconds: float) -> None:
    server.crash()
    time.sleep(seconds)
    server.start()


def restart_redis(run: LiveRun, chance: random.Random) -> None:
    _restart(run.installation.redis, chance.uniform(1, 5))


def restart_postgres(run: LiveRun, chance: random.Random) -> None:
    _restart(run.installation.postgres, chance.uniform(1, 3))


def lose_postgres_for_a_lease(run: LiveRun, chance: random.Random) -> None:
    _restart(run.installation.postgres, LEASE_SECONDS + chance.uniform(1, 3))


def take_the_judge_down(run: LiveRun, chance: random.Random) -> None:
    run.installation.judge.crash()
    try:
        run.until(lambda: run.now.activity.startswith("Waiting for a judge"))
        time.sleep(chance.uniform(0, 4))
    finally:
        run.installation.judge.start()


def fill_the_disk(run: LiveRun, _chance: random.Random) -> None:
    """Until the engine has gone and, where the database is on that disk, a label has been refused."""
    installation, disk, engine = run.installation, run.installation.disk, run.engine()
    assert disk

    def refused() -> int:
        return sum(labeller.refusals.total() for labeller in run.labellers)

    def has_told() -> bool:
        disk.fill()
        return not engine.is_running() and (bool(installation.postgres) or not run.labellers or refused() > before)

    before = refused()
    installation.database.empty_the_log()
    try:
        run.until(has_told)
        time.sleep(1)
    finally:
        disk.make_room()


def faults_of(installation: Installation) -> list[Fault]:
    processes = [kill_the_engine, kill_the_worker, freeze_the_worker, kill_the_web_server, deliver_tasks_twice]
    return [
        *processes,
        *(kill_during_a_checkpoint_write, damage_the_last_checkpoint, take_the_judge_down),
        *([fill_the_disk] if installation.disk else []),
        *([restart_redis, restart_postgres, lose_postgres_for_a_lease] if installation.postgres else []),
    ]
