"""Real CPU ranks under torchrun must do what one process does, which other tests hold to stock TRL."""

import json
import time

import pytest
from safetensors.torch import load_file

from rewards.judges.spec import ENTAILMENT_MODEL
from tests.support import folders, ranks, two_roles
from tests.support.examples import example
from tests.support.processes import free_port
from tests.support.stand_ins import stand_in
from tests.support.tiny_judges import save_tiny_reward_model
from tests.support.tiny_models import save_tiny_model
from tests.support.two_roles import save_writing_model, written_rubrics
from workers.commands import Stop
from workers.events import Evaluated, Finished, Notice, Started, StepDone
from workers.folder import RunFolder
from workers.launching import Node, engine_command

pytestmark = pytest.mark.slow

REPLIES = [("1, 2, 3", "No"), ("Hello there", "Go away, now, and do not come back"), ("So", "Eh"), ("A" * 30, "b")]
PAIRS = [
    example("Say " + "it " * number, chosen=chosen, rejected=rejected, completion=chosen)
    for number, (chosen, rejected) in enumerate([*REPLIES, REPLIES[0]])
]
# Five rows in steps of four leave a step of one row, and so a rank with none.
OFFLINE = {"examples": PAIRS, "held_out": PAIRS[:3], "prompts_per_step": 4, "micro_batch_tokens": 100}
CASES = {
    "grpo": {"held_out": folders.EXAMPLES[:3], "micro_batch_tokens": 48, "prompts_per_step": 3, "kl_every": 1},
    "kl": {"kl_weight": 0.5, "updates_per_step": 2, "gradient_checkpointing": True, "micro_batch_tokens": 48},
    "full": {"tuning": "full", "kl_weight": 0.5, "model": "tied"},
    "ties": {
        "terms": [{"kind": "regex", "pattern": "[a-h]"}],
        "prompts_per_step": 1,
        "samples_per_prompt": 2,
        "steps": 8,
    },
    "distillation": {"recipe": "on-policy-distillation", "micro_batch_tokens": 48},
    "teacher": {
        "terms": [{"kind": "prompt_dependence"}, {"kind": "information_gain"}],
        "examples": [example(f"Count to {number}. Be quick.", constraints="Be quick.") for number in range(3)],
        "micro_batch_tokens": 48,
        "steps": 2,
    },
    "sft": {"objective": {"kind": "sft"}, "kl_weight": 0.1, **OFFLINE},
    "dpo": {"objective": {"kind": "dpo"}, "share_prompts": False, **OFFLINE},
    "reward": {"objective": {"kind": "reward_model"}, "model": "classifier", **OFFLINE},
}
# Only under data parallelism.
ROLES = two_roles.SETTINGS | {"model": "writer", "steps": 2}
MODES = ["data", "fsdp"]


@pytest.fixture(scope="module")
def prepare(tmp_path_factory, tiny_model):
    root = tmp_path_factory.mktemp("ranks")
    models = {
        "tied": save_tiny_model(root / "tied", tie_word_embeddings=True),
        "writer": save_writing_model(root / "writer"),
        "classifier": save_tiny_reward_model(root / "classifier"),
    }

    def prepare(name, case, **more):
        settings = {"steps": 3} | CASES.get(case, ROLES) | more
        if case == "distillation":
            teacher = {"teacher": str(models["tied"]), "estimator": "sampled", "divergence": "mixed"}
            settings["objective"] = {"kind": "distillation", **teacher}
        if case == "teacher":
            settings["penalties"] = [{"kind": "teacher_kl", "teacher": str(models["tied"])}]
            settings["terms"] = [settings["terms"][0], settings["terms"][1] | {"generalist": str(models["tied"])}]
        if case == "roles":
            settings["terms"] = [written_rubrics(judge={"model": stand_in(ENTAILMENT_MODEL)}, replies_revised=1)]
        return folders.prepare(root / f"{name}-{case}", models.get(settings.pop("model", None), tiny_model), **settings)

    return prepare


@pytest.fixture(scope="module")
def alone(prepare):
    runs = {case: prepare("alone", case) for case in (*CASES, "roles")}
    for folder in runs.values():
        with ranks.watched(folder):
            assert folders.attempt(folder).outcome == "succeeded"
    return runs


@pytest.fixture(scope="module", params=MODES)
def together(request, prepare):
    mode = request.param
    on_two = {"devices": 2, "parallelism": mode}
    runs = {case: prepare(mode, case, **on_two) for case in CASES}
    runs["stopped"] = ranks.plan_fault(prepare(f"{mode}-stopped", "full", **on_two), "stop", step=2)
    runs["resumed"] = ranks.plan_fault(prepare(f"{mode}-resumed", "kl", **on_two), "stop", step=3)
    if mode == "data":
        runs["retried"] = ranks.plan_fault(prepare("retried", "kl", **on_two), "memory", rank=1, at=[2])
        runs["roles"] = prepare(mode, "roles", **on_two)
    fault = "error" if mode == "data" else "memory"
    last = ranks.plan_fault(prepare(f"{mode}-last", "full", checkpoint_every=1, **on_two), fault, rank=1, at=[2])
    statuses = ranks.run_in_turn([*runs.values(), runs["resumed"], last], last.path / "log")
    return runs | {"last": last, "statuses": statuses, "mode": mode}


def assert_same_weights(ours, expected):
    assert ours.keys() == expected.keys()
    for name, weights in expected.items():
        # Adam gives a gradient that is all rounding a step of full size, so a few weights may differ.
        assert (ours[name] - weights).abs().mean() < 2e-5, name


def samples(folder, step, held_out=False):
    groups = folders.trace(folder, step, held_out)
    return [(rollout["token_ids"], rollout["reward"]) for group in groups for rollout in group["rollouts"]]


@pytest.mark.parametrize("case", CASES)
def test_two_ranks_make_the_update_of_one_process(alone, together, case):
    folder, expected = together[case], alone[case]
    for rank in (0, 1):
        ranks.assert_same_gradients(folder, expected, rank)
    for step, wanted in zip(folders.events(folder, StepDone), folders.events(expected, StepDone), strict=True):
        untimed = {name: value for name, value in wanted.metrics.items() if "second" not in name}
        assert {name: step.metrics[name] for name in untimed} == pytest.approx(untimed, rel=2e-3, abs=1e-4)
        if wanted.groups:
            drawn = [(tokens, pytest.approx(reward, abs=1e-4)) for tokens, reward in samples(expected, step.step)]
            assert samples(folder, step.step) == drawn
    scores = [[each.reward for each in folders.events(run, Evaluated)] for run in (folder, expected)]
    assert scores[0] == scores[1]
    assert_same_weights(folders.weights(folder, step.step), folders.weights(expected, step.step))


@pytest.mark.parametrize("together", ["data"], indirect=True)
def test_two_ranks_train_both_roles_as_one_process_does(alone, together):
    assert ranks.gradients(alone["roles"]).any(1).tolist() == [True] * 4
    for rank in (0, 1):
        ranks.assert_same_gradients(together["roles"], alone["roles"], rank)


def test_some_of_the_tied_steps_have_nothing_to_learn(alone):
    assert 0 < ranks.gradients(alone["ties"]).any(1).sum() < CASES["ties"]["steps"]


def test_only_fsdp_divides_the_weights(together):
    held, whole = ranks.held_and_whole(together["full"])
    assert held / whole == pytest.approx({"data": 1, "fsdp": 0.5}[together["mode"]], abs=0.01)
    (started,) = folders.events(together["full"], Started)
    assert started.setup["Devices"] == {"data": "2, data-parallel", "fsdp": "2, FSDP"}[together["mode"]]


def test_what_is_saved_has_the_usual_form(alone, together):
    saved, usual = (runs["full"].checkpoint_path(3) / "config.json" for runs in (together, alone))
    assert json.loads(saved.read_text()) == json.loads(usual.read_text())
    assert_same_weights(*(load_file(runs["reward"].model_path / "model.safetensors") for runs in (together, alone)))


def test_a_run_that_is_stopped_while_sampling_resumes_on_one_device(alone, together):
    folder = together["stopped"]
    assert [finished.outcome for finished in folders.events(folder, Finished)] == ["stopped"]
    assert folder.checkpoint_steps() == [1]
    with ranks.watched(folder):
        assert folders.attempt(folder).outcome == "succeeded"
    ranks.assert_same_gradients(folder, alone["full"])
    assert_same_weights(folders.weights(folder, 3), folders.weights(alone["full"], 3))


def test_ranks_resume_with_their_optimiser_state(alone, together):
    folder = together["resumed"]
    assert [started.from_step for started in folders.events(folder, Started, 2)] == [2]
    ranks.assert_same_gradients(folder, alone["kl"])
    assert_same_weights(folders.weights(folder, 3), folders.weights(alone["kl"], 3))


def test_a_rank_that_runs_out_of_memory_lowers_the_size_for_all(alone, together):
    folder = together["retried" if together["mode"] == "data" else "last"]
    (notice,) = (notice.text for notice in folders.events(folder, Notice) if "ran out of memory" in notice.text)
    if together["mode"] == "data":
        assert "tokens per micro-batch lowered to 24" in notice
        ranks.assert_same_gradients(folder, alone["kl"])
    else:  # With no outcome, its worker queues it again.
        assert "tokens per micro-batch lowered to 1,024" in notice
        assert (folders.events(folder, Finished), together["statuses"]) == ([], [1, 1])
        assert (folder.memory_limits(), folder.checkpoint_steps()) == ({"micro_batch_tokens": 1024}, [1])


@pytest.mark.parametrize("together", ["data"], indirect=True)
def test_a_followers_failure_ends_every_rank_and_is_reported_once(together):
    (finished,) = folders.events(together["last"], Finished)
    assert finished.outcome == "failed"
    assert "ValueError: The cable is loose. That was on rank 1" in finished.reason
    assert together["statuses"] == [1, 1]


KILLS_ITS_FOLLOWER = """
import functools, os, pathlib, signal, sys
from workers.engine import gang, ranks
from workers.folder import RunFolder

def course():
    ranks.current_ranks().have_others_make(functools.partial(signal.raise_signal, signal.SIGKILL))
    ranks.current_ranks().meet()

folder = RunFolder(pathlib.Path(sys.argv[1]))
gang.follow() if int(os.environ["RANK"]) else gang.Leader(folder, folder.events(1)).lead(course)
"""


def test_a_killed_rank_ends_the_leader_with_no_outcome_so_that_the_run_is_tried_again(tmp_path):
    folder = RunFolder(tmp_path)
    folder.attempt_path(1).mkdir(parents=True)
    assert ranks.run_python(["-c", KILLS_ITS_FOLLOWER, str(tmp_path)], tmp_path / "log") == [1, 1]
    assert "Another rank has gone" in (tmp_path / "log").read_text()
    assert folders.events(folder, Finished) == []


def test_nodes_of_unequal_size_take_up_one_processs_run_and_stop_when_told(alone, prepare, tmp_path):
    folder = ranks.plan_fault(prepare("unequal", "grpo", steps=10_000, checkpoint_every=3), "stop", step=2)
    with ranks.watched(folder):
        assert folders.attempt(folder).outcome == "stopped"
    folder.pin_path(3).parent.mkdir()
    folder.pin_path(3).touch()
    port = free_port()
    nodes = [Node(number, 2, processes, "127.0.0.1", port) for number, processes in enumerate((1, 2))]
    with ranks.started([engine_command(folder.path, 2, node) for node in nodes], tmp_path / "log") as processes:
        while 3 not in folder.checkpoint_steps() and processes[0].poll() is None:
            time.sleep(0.1)
        folder.commands().append(Stop(attempt=2))
        assert [process.wait(120) for process in processes] == [0, 0]
    assert [finished.outcome for finished in folders.events(folder, Finished)] == ["stopped"]
    assert folders.events(folder, Started)[0].setup["Devices"] == "3, data-parallel"
    assert samples(folder, 3) == samples(alone["grpo"], 3)
    assert_same_weights(folders.weights(folder, 3), folders.weights(alone["grpo"], 3))
