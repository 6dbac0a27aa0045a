"""Which run starts where, and why the others wait."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.jobs.test_leases import at_once
from tests.support.fleet import gpu, start_next, worker
from tests.support.processes import refreshed
from tests.support.records import make_run
from webapp.actions.attempts import LeaseLost, claim_placed, claim_run, end_attempt, expire_leases
from webapp.actions.followers import end_following, expire_followers, renew_following, start_following
from webapp.actions.runs import set_priority
from webapp.models import Attempt, DeviceLease, Follower, Outcome, RunState, Worker
from webapp.queries.run_queue import fleet, place_of, run_queue

pytestmark = pytest.mark.django_db

PAST = timezone.now() - timedelta(minutes=1)


def nodes(run):
    return [(part.worker.name, part.training, part.serving) for part in place_of(run.pk).placement.parts]


def held():
    return set(DeviceLease.objects.values_list("device", flat=True))


def test_priority_comes_before_time_waited():
    worker("w", "a")
    first, second, third = make_run(), make_run(), make_run()
    set_priority(third, 5)
    set_priority(first, -1)
    assert [place.run for place in run_queue()] == [third, second, first]
    assert claim_run("w", "a").run == third


def test_one_worker_is_preferred_to_two_and_one_host_to_two():
    worker("far", "f1", "f2", host="there", address="10.0.0.2")
    worker("left", "l1", "l2", address="10.0.0.1")
    worker("right", "r1", address="10.0.0.1")
    three = make_run(devices=3)
    assert {name for name, _, _ in nodes(three)} == {"left", "right"}
    assert place_of(three.pk).placement.address == "127.0.0.1"
    worker("big", "b1", "b2", "b3", host="elsewhere")
    assert nodes(three) == [("big", ("b1", "b2", "b3"), ())]


def test_hosts_join_only_when_each_has_an_address():
    worker("here", "a", address="10.0.0.1")
    worker("there", "b", host="there")
    run = make_run(devices=2)
    assert "Set GRADELOOP_WORKER_ADDRESS" in place_of(run.pk).waits_because
    worker("there", "b", host="there", address="10.0.0.2")
    start_next("here")
    assert list(Follower.objects.values_list("worker", "address")) == [("there", "10.0.0.1")]


def test_the_servers_devices_are_the_leaders():
    worker("small", "s1")
    worker("large", "l1", "l2", "l3")
    run = make_run(devices=2, sampler="vllm", sampler_devices=2)
    assert nodes(run) == [("large", ("l1",), ("l2", "l3")), ("small", ("s1",), ())]
    assert start_next("small") is None
    start_next("large")
    assert held() == {"l1", "l2", "l3", "s1"}


@pytest.mark.parametrize(
    ("devices", "reason"),
    [
        ([["a"], ["b"]], "Needs 3 devices; the workers have 2."),
        ([["a", "b"], ["a", "b"]], "Needs 3 devices; the workers have 2."),
        ([["a", "b"], [gpu("c", kind="cpu")]], "Needs 3 devices of one kind; the workers have 2."),
        ([[gpu(name, kind="mig") for name in "abc"]], "Needs 3 devices of one kind; the workers have 1."),
        ([["a", "b", gpu("c", filled=True)]], "Needs 3 devices; another program has filled the memory of 1."),
    ],
)
def test_a_run_that_cannot_fit_says_why_and_blocks_nothing(devices, reason):
    for number, offered in enumerate(devices):
        worker(f"w{number}", *offered)
    large, small = make_run(devices=3), make_run()
    assert place_of(large.pk).waits_because.startswith(reason)
    assert start_next("w0").run == small


def test_small_runs_do_not_starve_a_large_one():
    worker("w", "a", "b")
    make_run()
    running = start_next("w")
    large, small = make_run(devices=2), make_run()
    assert start_next("w") is None
    assert place_of(large.pk).waits_because == "Needs 2 devices; 1 is free."
    assert f"kept for run {large.pk}" in place_of(small.pk).waits_because
    end_attempt(running, Outcome.SUCCEEDED)
    assert start_next("w").run == large


def test_a_run_that_waits_for_gpus_leaves_the_cpu_to_others():
    worker("gpus", "a", "b")
    worker("cpu", gpu("c", kind="cpu"))
    make_run()
    assert start_next("cpu") is None
    start_next("gpus")
    make_run(devices=2)
    small = make_run()
    assert start_next("cpu").run == small


def test_silent_and_leaving_workers_are_given_nothing():
    for name in ("ready", "silent"):
        worker(name, f"{name}-gpu")
    worker("leaving", "leaving-gpu", leaving=True)
    Worker.objects.filter(name="silent").update(silent_from=PAST)
    assert place_of(make_run(devices=2).pk).waits_because == "Needs 2 devices; the workers have 1."


def test_the_train_command_leads_its_own_run_and_takes_no_other():
    other, own = make_run(devices=2), make_run(devices=2)
    worker("command", "a", only_run_id=own.pk)
    worker("daemon", "b")
    assert not place_of(other.pk).fits
    assert start_next("daemon") is None
    assert start_next("command").run == own


def test_a_worker_leaves_a_run_to_the_train_command_that_could_lead_it():
    run = make_run()
    worker("command", gpu("c", kind="cpu"), only_run_id=run.pk)
    worker("daemon", "a")
    assert start_next("daemon") is None
    assert start_next("command").run == run


def test_a_waiting_run_keeps_no_device_that_it_could_not_use():
    worker("pair", "a", "b")
    make_run()
    start_next("pair")
    worker("unreachable", "c", host="there")
    large, small = make_run(devices=2), make_run()
    assert start_next("pair") is None
    assert start_next("unreachable").run == small
    assert place_of(large.pk).waits_because == "Needs 2 devices; 1 is free."


def test_a_run_that_was_training_before_workers_reported_themselves_goes_on():
    run = make_run()
    claim_run("old:1", "a")
    worker("new", "a")
    Attempt.objects.update(lease_expires_at=PAST)
    assert expire_leases() == 1
    assert (start_next("new").run, refreshed(run).attempt_number) == (run, 2)


def test_a_claim_of_one_device_passes_over_larger_runs():
    make_run(devices=2)
    small = make_run()
    assert claim_run("w", "a").run == small


@pytest.mark.django_db(transaction=True)
def test_racing_claims_take_all_their_devices_or_none():
    worker("left", "a")
    worker("right", "b")
    runs = [make_run(devices=2) for _ in range(4)]
    placements = [next(run_queue(name)).placement for name in ("left", "right") * 2]
    pairs = zip(runs, placements, strict=True)
    won = [each for each in at_once([lambda r=run, p=at: claim_placed(r.pk, p) for run, at in pairs]) if each]
    assert len(won) == Attempt.objects.count() == Follower.objects.count() == 1
    assert won[0].devices.count() == 2
    assert sorted(refreshed(run).state for run in runs) == ["queued", "queued", "queued", "running"]


@pytest.fixture
def attempt():
    worker("leader", "a")
    worker("follower", "b")
    make_run(devices=2)
    return start_next("leader")


def test_a_followers_device_is_held_until_its_ranks_are_gone(attempt):
    follower = start_following("follower")
    assert start_following("follower") is None
    Attempt.objects.update(lease_expires_at=PAST)
    expire_leases()
    assert (refreshed(attempt.run).state, held()) == (RunState.QUEUED, {"b"})
    worker("leader", "a")
    assert start_next("leader") is None
    with pytest.raises(LeaseLost):
        renew_following(follower)
    end_following(follower)
    assert start_next("leader").number == 2


def test_a_node_cannot_start_once_its_attempt_is_over(attempt):
    end_attempt(attempt, Outcome.INTERRUPTED)
    assert (start_following("follower"), held()) == (None, set())


@pytest.mark.parametrize(("starts", "fault"), [(False, "never started"), (True, "stopped responding")])
def test_a_silent_follower_loses_its_own_device_and_not_the_leaders(attempt, starts, fault):
    if starts:
        start_following("follower")
    assert expire_followers() == 0
    Follower.objects.update(lease_expires_at=PAST)
    assert expire_followers() == 1
    assert (Follower.objects.get().fault, held()) == (f"Node 1, on follower, {fault}.", {"a"})
    assert [each.name for each in fleet().workers] == ["leader"]
    with pytest.raises(LeaseLost):
        renew_following(Follower.objects.get())
