"""What a worker offers and reports, on a machine whose nvidia-smi is a script."""

import threading

import pytest
from pydantic import ValidationError

from jobs.devices import local_devices
from jobs.dispatch import next_work
from jobs.duty import Duty
from jobs.inference import PROCESS
from jobs.shares import Share
from tests.support.records import claimed, make_run
from webapp.env import Environment
from webapp.models import Worker
from webapp.queries.run_queue import lack_of_devices, place_of

NVIDIA_SMI = """#!/bin/sh
case "$1" in
--query-gpu=index,uuid,name) printf '0, GPU-aa11, A100\\n1, GPU-aa22, A100\\n2, GPU-bb33, A100\\n';;
*,memory.total,memory.free) printf 'GPU-aa11, 40960, 40000\\nGPU-aa22, 40960, 900\\nGPU-bb33, [N/A], [N/A]\\n';;
-L) printf 'GPU 0: A100 (UUID: GPU-aa11)\\nGPU 1: A100 (UUID: GPU-aa22)\\nGPU 2: A100 (UUID: GPU-bb33)\\n'
    printf '  MIG 3g.20gb     Device  0: (UUID: MIG-c1)\\n  MIG 1g.5gb      Device  1: (UUID: MIG-d2)\\n';;
esac
"""


@pytest.fixture(autouse=True)
def _devices_found_afresh():
    local_devices.cache_clear()
    yield
    local_devices.cache_clear()


@pytest.fixture
def see(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(NVIDIA_SMI)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda visible: monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("GPU-aa2, 1, GPU-aa22", ["GPU-aa22"]),
        ("2", ["MIG-c1", "MIG-d2"]),
        ("GPU-b,MIG-d", ["MIG-c1", "MIG-d2"]),
        ("MIG-d", ["MIG-d2"]),
        ("1,GPU-aa,0", ["GPU-aa22"]),
        ("0,7,1", ["GPU-aa11"]),
    ],
)
def test_however_a_gpu_is_named_it_is_leased_by_one_name(see, visible, expected):
    see(visible)
    assert [device.name for device in local_devices()] == expected


def test_the_inference_gpu_is_used_last(see, configure):
    see("0,1")
    configure(inference_gpu="0")
    assert [device.name for device in local_devices()] == ["GPU-aa22", "GPU-aa11"]


def test_the_engine_is_told_which_gpus_train_and_which_serve(see):
    see("0,1")
    first, second = local_devices()
    environment = Share((first,), (second,)).environment()
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["GRADELOOP_VLLM_SERVER_GPUS"]) == ("GPU-aa11", "GPU-aa22")


@pytest.mark.django_db(transaction=True)
def test_a_gpu_that_a_stranger_has_filled_is_passed_over(see):
    see("1,0,MIG-d2")
    run = make_run()
    with Duty(threading.Event()) as duty:
        assert [(each.memory_bytes, each.free_bytes, each.filled) for each in Worker.objects.get().devices] == [
            (40 * 2**30, 900 * 2**20, True),
            (40 * 2**30, 40000 * 2**20, False),
            (5 * 10**9, None, False),
        ]
        assert place_of(run.pk).placement.devices == ["GPU-aa11"]
        claimed(run, "GPU-aa22")
        duty.report()
        assert not Worker.objects.get().devices[0].filled
    assert not Worker.objects.exists()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("free", "share", "starts"), [(26000, None, True), (900, None, False), (900, 0, True)])
def test_a_lone_gpu_is_shared_with_a_desktop_or_the_run_says_what_to_set(see, tmp_path, configure, free, share, starts):
    (tmp_path / "nvidia-smi").write_text(NVIDIA_SMI.replace("40960, 900", f"40960, {free}"))
    see("1")
    configure(gpu_free_share=share)
    run = make_run()
    with Duty(threading.Event()) as duty:
        assert ("GRADELOOP_GPU_FREE_SHARE=0" in lack_of_devices(run)) != starts
        assert bool(next_work(duty)) == starts


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("devices", "is_kept"), [(1, False), (2, True)])
def test_the_inference_process_makes_room_for_a_run_that_could_start(see, configure, monkeypatch, devices, is_kept):
    see("1")
    configure(inference_gpu="1")
    monkeypatch.setattr("jobs.inference_process.inference_command", lambda _: ["/bin/sleep", "60"])
    run = make_run(devices=devices)
    try:
        with PROCESS._in_use():
            pass
        with Duty(threading.Event(), run.pk) as duty:
            assert (next_work(duty), PROCESS.is_running) == (None, is_kept)
    finally:
        PROCESS.stop()


def test_a_divided_cpu_divides_its_cores(configure, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    monkeypatch.delenv("OMP_NUM_THREADS")
    configure(cpu_devices=4, visible_cpu_devices=[1, 3])
    assert [device.name.rpartition(":")[2] for device in local_devices()] == ["cpu1", "cpu3"]
    assert Share(local_devices()).environment()["OMP_NUM_THREADS"] == "2"


def test_a_cpu_device_that_does_not_exist_is_refused(monkeypatch):
    monkeypatch.setenv("GRADELOOP_CPU_DEVICES", "2")
    monkeypatch.setenv("GRADELOOP_VISIBLE_CPU_DEVICES", "0,2")
    with pytest.raises(ValidationError, match="numbered from 0 to 1"):
        Environment()
