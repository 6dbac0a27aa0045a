"""Weight geometry, against numpy, scipy and plain PEFT."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from scipy.linalg import subspace_angles
from transformers import AutoModelForCausalLM, AutoTokenizer

from rewards.refusals import Refusal
from tests.support import folders
from tests.support.tiny_models import END_OF_TURN, save_tiny_model
from webapp.queries.geometry import GeometryFindings
from webapp.statistics.geometry import alignment
from workers.diagnostics.ancestry import common_bases
from workers.engine.similarity import overlap
from workers.engine.updates import Change
from workers.events import StepDone
from workers.folder import CheckpointState


def adapter(path, base, seed, rank=12):
    torch.manual_seed(seed)
    config = LoraConfig(r=rank, lora_alpha=3, target_modules="all-linear", init_lora_weights=False)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(path)
    return path


def merged(base, *adapters):
    model = AutoModelForCausalLM.from_pretrained(base)
    for path in adapters:
        model = PeftModel.from_pretrained(model, path).merge_and_unload()
    return model


def compare(path, base, first, second):
    objective = {"kind": "weight_geometry", "split": "train", "first": str(first), "second": str(second), "points": 3}
    return folders.train(path, base, objective=objective, steps=6)


def findings(folder):
    return GeometryFindings(SimpleNamespace(folder=folder, step=6))


def deltas(model, base):
    before = base.state_dict()
    changes = {name: (weights - before[name]).double().numpy() for name, weights in model.state_dict().items()}
    return {name.removesuffix(".weight"): change for name, change in changes.items() if change.any()}


def cosine(first, second):
    first, second = (np.concatenate([part.ravel() for part in parts]) for parts in (first, second))
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def angles(first, second):
    return np.degrees(subspace_angles(*(np.linalg.svd(delta)[0][:, :10] for delta in (first, second))))[::-1]


@pytest.fixture(scope="module")
def pair(tmp_path_factory, tiny_model):
    path = tmp_path_factory.mktemp("geometry")
    first, second = adapter(path / "first", tiny_model, 1), adapter(path / "second", tiny_model, 2)
    folder = compare(path / "run", tiny_model, first, second)
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    return SimpleNamespace(
        paths=(first, second),
        folder=folder,
        base=merged(tiny_model),
        models=[merged(tiny_model, first), merged(tiny_model, second)],
        prompts=[
            tokenizer.apply_chat_template([dict(row.prompt[0])], add_generation_prompt=True)["input_ids"]
            for row in folders.EXAMPLES
        ],
        answers=[[*tokenizer.encode(row.reference, add_special_tokens=False), END_OF_TURN] for row in folders.EXAMPLES],
    )


def test_the_worked_deltas_are_at_45_degrees():
    first, second = Change(torch.tensor([[1.0, 0.0]])), Change(torch.tensor([[1.0, 1.0]]))
    found = alignment([overlap("only", first, second, torch.device("cpu"))])
    assert (found.cosine, found.angle, found.orthogonal_share) == pytest.approx((0.707107, 45, 0.707107), abs=1e-5)


def test_an_update_of_nothing_has_no_angle():
    untrained, trained = Change(torch.zeros(4, 2), torch.ones(2, 3)), Change(torch.ones(4, 2), torch.ones(2, 3))
    found = alignment([overlap("only", untrained, trained, torch.device("cpu"))])
    assert (found.cosine, found.angle, found.orthogonal_share, found.principal_angle) == (None,) * 4


def test_cosines_and_angles_agree_with_numpy_and_scipy(pair):
    found = findings(pair.folder)
    first, second = (deltas(model, pair.base) for model in pair.models)
    assert found.overall.cosine == pytest.approx(cosine(first.values(), second.values()), abs=1e-6)
    in_layer = ([delta for name, delta in update.items() if ".1." in name] for update in (first, second))
    assert found.by_layer()[1][1].cosine == pytest.approx(cosine(*in_layer), abs=1e-6)
    assert [module.name for module in found.weights.modules] == list(first)
    for module, aligned in found.by_module():
        ours, theirs = first[module.name], second[module.name]
        rest = theirs - ours * (ours * theirs).sum() / (ours * ours).sum()
        assert aligned.orthogonal_share == pytest.approx(np.linalg.norm(rest) / np.linalg.norm(theirs))
        assert aligned.first_norm == pytest.approx(np.linalg.norm(ours), rel=1e-5)
        assert module.principal_angles == pytest.approx(angles(ours, theirs), abs=0.01)
    assert found.shares_start is False


@torch.no_grad()
def test_the_line_agrees_with_pefts_own_mixture_of_the_adapters(pair, tiny_model):
    def cross_entropy(model):
        total = 0
        for prompt, answer in zip(pair.prompts, pair.answers, strict=True):
            labels = torch.tensor([[-100] * len(prompt) + answer])
            total += len(answer) * model(torch.tensor([prompt + answer]), labels=labels).loss.item()
        return total / sum(map(len, pair.answers))

    halfway = PeftModel.from_pretrained(merged(tiny_model), pair.paths[0], "first")
    halfway.load_adapter(pair.paths[1], "second")
    halfway.add_weighted_adapter(["first", "second"], [0.5, 0.5], "halfway", combination_type="cat")
    halfway.set_adapter("halfway")
    found = findings(pair.folder)
    expected = [cross_entropy(model) for model in (pair.base, pair.models[0], halfway, pair.models[1])]
    assert [point.cross_entropy for point in (found.base, *found.line)] == pytest.approx(expected, abs=1e-5)


@torch.no_grad()
def test_cka_agrees_with_its_form_in_features(pair):
    outputs = [[model(torch.tensor([ids]), output_hidden_states=True) for ids in pair.prompts] for model in pair.models]
    expected = []
    for layer in (1, 2):
        x, y = (np.array([out.hidden_states[layer][0, -1].tolist() for out in outs]) for outs in outputs)
        x, y = x - x.mean(0), y - y.mean(0)
        expected.append(np.linalg.norm(y.T @ x) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y))
    assert findings(pair.folder).states.cka == pytest.approx(expected, abs=1e-5)
    assert max(expected) < 0.9999


def test_a_resume_does_only_the_steps_that_are_left(pair):
    unbroken = findings(pair.folder)
    for step in (5, 6):
        shutil.rmtree(pair.folder.checkpoint_path(step))
        (pair.folder.path / "findings" / f"step-{step}.json").unlink()
    assert folders.attempt(pair.folder).outcome == "succeeded"
    assert [done.step for done in folders.events(pair.folder, StepDone)] == [5, 6]
    resumed = findings(pair.folder)
    assert resumed.weights == unbroken.weights
    assert [at.cross_entropy for at in resumed.line] == pytest.approx([at.cross_entropy for at in unbroken.line])


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_whole_weights_are_at_no_angle_to_the_adapters_that_made_them(tmp_path, family):
    base = save_tiny_model(tmp_path / "base", family)
    lower = adapter(tmp_path / "lower", base, 1, rank=2)
    upper = adapter(tmp_path / "upper", base, 2, rank=2)
    merged(base, lower, upper).save_pretrained(tmp_path / "whole")
    for checkpoint, start in (("upper", lower), ("whole", base)):
        (tmp_path / checkpoint / "gradeloop.json").write_text(
            CheckpointState(started_from=str(start)).model_dump_json()
        )
    found = findings(compare(tmp_path / "run", base, upper, tmp_path / "whole"))
    assert found.overall.cosine == pytest.approx(1)
    assert {len(module.principal_angles) for module in found.weights.modules} == {4}
    assert found.overall.principal_angle < 0.01
    assert found.line[0].cross_entropy == pytest.approx(found.line[-1].cross_entropy)
    assert found.shares_start is False


def test_bases_differ_by_name_or_revision_and_the_nearest_shared_one_comes_first(tmp_path):
    def saved(name, base, revision=None):
        LoraConfig(base_model_name_or_path=base, revision=revision).save_pretrained(tmp_path / name)
        return str(tmp_path / name)

    sft = saved("sft", "a/model", "1" * 40)
    assert [base.model for base in common_bases(saved("dpo", sft), saved("grpo", sft))] == [sft, "a/model"]
    for other in (saved("other", "b/model"), saved("newer", "a/model", "2" * 40)):
        with pytest.raises(Refusal, match="trained from different models"):
            common_bases(sft, other)
    with pytest.raises(Refusal, match="no update to compare"):
        common_bases(sft, "a/model")


@pytest.mark.slow
def test_the_seed_and_rank_fix_the_initialisation_whatever_the_objective(tmp_path, tiny_model):
    def trained(name, **settings):
        return folders.train(tmp_path / name, tiny_model, steps=2, **settings).checkpoint_path(2)

    sft = trained("sft", recipe="sft")
    others = {"grpo": {}, "seed": {"recipe": "sft", "seed": 1}, "rank": {"recipe": "sft", "lora_rank": 8}}
    others["full"] = {"recipe": "sft", "tuning": "full"}
    found = [compare(tmp_path / f"vs-{name}", tiny_model, sft, trained(name, **others[name])) for name in others]
    assert [findings(folder).shares_start for folder in found] == [True, False, False, False]
