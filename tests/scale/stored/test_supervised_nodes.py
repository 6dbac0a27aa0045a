"""The real supervisors and guards, over shell commands that end as engines can."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from jobs import exits, leading, shares, supervisor
from jobs.devices import Device
from jobs.dispatch import next_work, train_next
from jobs.duty import Duty
from tests.support import records
from tests.support.evaluations import questions
from tests.support.fleet import start_next, worker
from tests.support.processes import refreshed
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.followers import expire_followers
from webapp.candidates import candidate_for_page
from webapp.models import DeviceLease, Follower, JudgeEndpoint, RunState
from webapp.queries.run_queue import lack_of_devices
from workers.events import Started
from workers.folder import RunFolder

pytestmark = pytest.mark.django_db(transaction=True)

HANGS, KILLED = "sleep 600", "kill -9 $$"


@pytest.fixture
def engines(monkeypatch):
    """Takes a command for each node, which follows the loading of the model."""
    monkeypatch.setattr(supervisor, "_REPORT_SECONDS", 0)
    monkeypatch.setattr(leading, "_PARTING_SECONDS", 1)

    def command(commands, folder, attempt, node):
        number = node.number if node else 0
        if not number:
            RunFolder(folder).events(attempt).append(Started(from_step=0, setup={}))
        return ["sh", "-c", commands[number]]

    return lambda *commands: monkeypatch.setattr(shares, "engine_command", partial(command, commands))


@pytest.fixture
def memory_is_short(monkeypatch):
    monkeypatch.setattr(exits, "_oom_kills", itertools.count().__next__)


@pytest.fixture
def duties():
    leader, follower = Duty(threading.Event()), Duty(threading.Event())
    leader.devices, follower.devices = ({name: Device(name, None)} for name in "ab")
    with leader, follower:
        yield leader, follower


def together(*works):
    def perform(work):
        try:
            work()
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(perform, works, timeout=60))


@pytest.mark.parametrize(
    ("commands", "reason"),
    [((HANGS, "exit 7"), "Node 1, on {}, exited unexpectedly, with status 7."), ((KILLED, HANGS), "by SIGKILL.")],
)
def test_when_either_node_dies_the_other_is_ended(engines, duties, commands, reason):
    engines(*commands)
    run = records.make_run(devices=2)
    together(*map(next_work, duties))
    assert run.attempts.get().reason.endswith(reason.format(duties[1].name))
    assert (refreshed(run).state, run.interruptions, DeviceLease.objects.count()) == (RunState.QUEUED, 1, 0)


def test_a_leader_does_not_wait_for_ever_for_a_node_that_never_starts(engines, duties):
    engines(HANGS)
    run = records.make_run(devices=2)
    lead = next_work(duties[0])
    Follower.objects.update(lease_expires_at=timezone.now() - timedelta(minutes=1))
    together(lead, expire_followers)
    assert run.attempts.get().reason.endswith("never started.")
    assert (refreshed(run).state, DeviceLease.objects.count()) == (RunState.QUEUED, 0)


def test_a_follower_that_runs_out_of_memory_lowers_the_runs_sizes(engines, duties, monkeypatch):
    engines(HANGS, "exit 1")
    run = records.make_run(devices=2)
    # Only the follower's host has killed anything.
    monkeypatch.setattr(supervisor.MemoryKills, "explain", lambda _, status, under_torchrun: status == 1)
    together(*map(next_work, duties))
    assert run.folder.memory_limits() == {"micro_batch_tokens": 1024, "sampling_batch": 32}


def test_a_run_that_the_kernel_kills_shrinks_until_it_can_go_no_lower(engines, memory_is_short):
    engines(KILLED)
    run = records.make_run(micro_batch_tokens=64, sampling_batch=1)
    states = []
    while train_next(threading.Event()):
        states.append(refreshed(run).state)
    assert states == [RunState.QUEUED, RunState.QUEUED, RunState.FAILED]
    assert [size in notice for size, notice in zip(("to 32", "to 16"), run.notices, strict=True)] == [True, True]
    assert run.reason == "The run ran out of memory."


def test_a_kill_while_the_model_loads_lowers_nothing(monkeypatch, memory_is_short):
    monkeypatch.setattr(shares, "engine_command", lambda *_: ["sh", "-c", KILLED])
    run = records.make_run()
    train_next(threading.Event())
    assert (refreshed(run).state, run.reason) == (RunState.FAILED, "The run ran out of memory.")
    assert run.folder.memory_limits() == {}


def test_an_old_kill_of_something_else_is_not_blamed_for_a_crash(monkeypatch):
    monkeypatch.setattr(exits, "_SECONDS_TO_DIE", 0)
    monkeypatch.setattr(exits, "_oom_kills", lambda: 0)
    kills = exits.MemoryKills()
    monkeypatch.setattr(exits, "_oom_kills", lambda: 1)
    blamed = []
    for _ in range(2):
        kills.forget_old()
        blamed.append(kills.explain(1, under_torchrun=True))
    assert blamed == [True, False]


def test_a_run_that_no_smaller_size_helps_is_not_tried_at_every_size(engines, memory_is_short):
    engines(KILLED)
    run = records.make_run(micro_batch_tokens=2048)
    while train_next(threading.Event()):
        pass
    assert (refreshed(run).state, run.attempt_number) == (RunState.FAILED, 3)
    assert "ran out of memory" in run.reason
    assert "a smaller model" in run.advice


def test_an_evaluation_of_an_endpoint_starts_while_every_device_is_held():
    def evaluate(term):
        reward = records.make_reward(term, name=term["kind"])
        return launch_evaluation(candidate_for_page("endpoint:served"), questions(3), reward, wake=False, split="train")

    JudgeEndpoint.objects.create(name="Served", url="http://127.0.0.1:9/v1", model="served")
    worker("w", "a")
    records.make_run()
    start_next("w")
    evaluate({"kind": "reward_model", "model": "some/classifier"})
    first, second, third = (evaluate({"kind": "exact_match"}).run for _ in range(3))
    assert [start_next("w").run, start_next("w").run, start_next("w")] == [first, second, None]
    assert "only 2 endpoints at a time" in lack_of_devices(third)
    assert DeviceLease.objects.count() == 1
