"""Real ranks under torchrun. Starting them is slow, so as a script this takes one set of ranks through several runs."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torch.distributed.tensor import DTensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tests.support.processes import free_port
from workers.commands import Stop
from workers.engine import gang
from workers.engine.__main__ import _run_course, run_attempt
from workers.engine.ranks import current_ranks
from workers.folder import RunFolder
from workers.launching import Node, engine_command, engine_environment

ROOT = Path(__file__).parents[2]
_armed = ExitStack()


@contextmanager
def started(commands, log):
    environment = engine_environment(None) | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    with log.open("ab") as output:
        nodes = [subprocess.Popen(command, env=environment, stdout=output, stderr=output) for command in commands]
    try:
        yield nodes
    finally:
        for node in nodes:
            node.terminate()
            node.wait()
        print(log.read_text()[-8000:])


def run_python(arguments, log):
    """In place of the engine, on two nodes of one rank each. Returns their statuses."""
    port = free_port()
    commands = [engine_command(Path(), 1, Node(number, 2, 1, "127.0.0.1", port)) for number in range(2)]
    ours = [[*command[: command.index("--no-python") + 1], sys.executable, "-P", *arguments] for command in commands]
    with started(ours, log) as nodes:
        return [node.wait(900) for node in nodes]


def run_in_turn(folders, log):
    """Only the last run may fail, since that ends the ranks."""
    return run_python(["-m", __name__, *(str(folder.path) for folder in folders)], log)


def plan_fault(folder, fault, rank=0, **details):
    (folder.path / "fault.json").write_text(json.dumps({"fault": fault, "rank": rank, **details}))
    return folder


@contextmanager
def watched(folder):
    """Keeps each update's whole gradient in the folder, and brings about any fault that is planned there."""
    ranks = current_ranks()

    def keep(optimiser, *_):
        parts = [weights.grad for group in optimiser.param_groups for weights in group["params"]]
        whole = torch.cat([(part.full_tensor() if isinstance(part, DTensor) else part).flatten() for part in parts])
        held = sum((part.to_local() if isinstance(part, DTensor) else part).numel() for part in parts)
        with (folder.path / f"gradients-{ranks.number}").open("ab") as file:
            file.write(whole.numpy().tobytes())
        (folder.path / f"held-{ranks.number}").write_text(f"{held} {len(whole)}")

    with ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(keep))
        if (planned := folder.path / "fault.json").exists():
            plan = json.loads(planned.read_text())
            if plan.pop("rank") == ranks.number:
                stack.enter_context(_FAULTS[plan.pop("fault")](folder, **plan))
        yield


def held_and_whole(folder, rank=0):
    return tuple(map(int, (folder.path / f"held-{rank}").read_text().split()))


def gradients(folder, rank=0):
    flat = torch.frombuffer(bytearray((folder.path / f"gradients-{rank}").read_bytes()), dtype=torch.float32)
    return flat.view(-1, held_and_whole(folder, rank)[1])


def assert_same_gradients(folder, expected, rank=0):
    assert gradients(expected).norm(dim=1).max() > 1e-3
    for gradient, wanted in zip(gradients(folder, rank), gradients(expected), strict=True):
        assert (gradient - wanted).norm() <= 1e-3 * wanted.norm()


def _exhaust_memory():
    torch.empty(2**60, dtype=torch.uint8)


def _after_backward(act, _folder, at):
    """When some gradients have been added up already. `at` numbers this rank's backward passes."""
    backward, calls = torch.Tensor.backward, iter(range(1, 10**6))

    def then_act(*arguments, **keywords):
        backward(*arguments, **keywords)
        if next(calls) in at:
            act()

    return mock.patch.object(torch.Tensor, "backward", then_act)


def _sampling_memory(_folder, most):
    from workers.engine.transformers_sampler import _Draws

    draw = _Draws.draw

    def draw_then_fail(self, *arguments):
        tokens = draw(self, *arguments)
        if len(self.requests) > most and any(map(self.finished, range(len(self.requests)))):
            _exhaust_memory()
        return tokens

    return mock.patch.object(_Draws, "draw", draw_then_fail)


def _stop_while_sampling(folder, step):
    from workers.engine.attempt import Attempt

    collect = Attempt._collect

    def stop_then_collect(self, number):
        if number == step and folder.last_attempt() == 1:
            folder.commands().append(Stop(attempt=1))
        return collect(self, number)

    return mock.patch.object(Attempt, "_collect", stop_then_collect)


def _break():
    raise ValueError("The cable is loose")


_FAULTS = {
    "memory": partial(_after_backward, _exhaust_memory),
    "error": partial(_after_backward, _break),
    "sampling memory": _sampling_memory,
    "stop": _stop_while_sampling,
}


def _arm(folder):
    _armed.close()
    _armed.enter_context(watched(folder))


def main():
    sys.modules.update(dict.fromkeys(["wandb", "mlflow"]))
    if int(os.environ["RANK"]):
        return gang.follow()
    *others, last = [RunFolder(Path(path)) for path in sys.argv[1:]]
    last.attempt_path(1).mkdir(parents=True)
    events = last.events(1)

    def course():
        for folder in (*others, last):
            current_ranks().have_others_make(partial(_arm, folder))
            _arm(folder)
            if folder is not last:
                assert run_attempt(folder, folder.last_attempt() + 1).outcome != "failed"
        return _run_course(last, 1, events)

    gang.Leader(last, events).lead(course)


if __name__ == "__main__":
    main()
