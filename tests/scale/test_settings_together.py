"""Settings that are each tested alone, in one run. The model is wide enough to take the faster products and head."""

import pytest
import torch

from tests.support import folders, ranks
from tests.support.examples import example
from tests.support.tiny_models import save_tiny_model
from workers.engine import products
from workers.engine.export_files import write_export
from workers.exporting import ExportOrder

WIDE = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64, "initializer_range": 0.05}
AHEAD = {"overlap": "step", "kl_weight": 0.1, "gradient_checkpointing": True, "micro_batch_tokens": 64, "steps": 2}
AHEAD |= {"samples_per_prompt": 4}  # Enough on each rank for a sampling copy.
CASES = {
    "lora": {"parallelism": "fsdp", "updates_per_step": 2},
    "layers": {"parallelism": "fsdp", "tuning": "full", "layers": "1"},
    "qlora": {"parallelism": "data", "quantisation": "nf4"},
    "bfloat16": {"parallelism": "fsdp", "precision": "bfloat16", "steps": 1},
}


@pytest.mark.slow
def test_two_ranks_a_step_ahead_have_the_gradients_of_one_process_with_torchs_own_products(tmp_path, monkeypatch):
    model = save_tiny_model(tmp_path / "model", **WIDE)
    monkeypatch.setattr(products, "suits", lambda _weight: False)
    together, alone = {}, {}
    for name, settings in CASES.items():
        together[name] = folders.prepare(tmp_path / name, model, devices=2, **AHEAD | settings)
        alone[name] = folders.prepare(tmp_path / f"{name}-alone", model, **AHEAD | settings | {"parallelism": "data"})
        with ranks.watched(alone[name]):
            assert folders.attempt(alone[name]).outcome == "succeeded"
    ranks.plan_fault(together["qlora"], "memory", rank=1, at=[1])
    assert ranks.run_in_turn(together.values(), tmp_path / "log") == [0, 0]

    assert together["qlora"].memory_limits() == {"micro_batch_tokens": 32}
    rounded, wanted = (ranks.gradients(each.pop("bfloat16")) for each in (together, alone))
    assert torch.cosine_similarity(rounded, wanted).item() > 0.99
    for name, folder in together.items():
        ranks.assert_same_gradients(folder, alone[name])


def test_the_next_steps_draw_keeps_its_places_and_stays_out_of_an_export(tiny_model, tmp_path):
    asked = [example(f"Question {number}", "HIDDEN") for number in range(6)]
    settings = {"overlap": "step", "steps": 3, "checkpoint_every": 1, "checkpoints_kept": 3, "skip_long_prompts": True}
    settings |= {"examples": [example("word " * 5000, "HIDDEN"), *asked], "hidden_reference": "reference"}
    parent = folders.train(tmp_path / "parent", tiny_model, **settings)
    saved = (parent.checkpoint_path(1) / "next-step.json").read_text()
    assert ("Question" in saved, "HIDDEN" in saved) == (True, False)

    fork = folders.prepare(tmp_path / "fork", tiny_model, **settings)
    fork.adopt_checkpoint(parent, 1)
    assert folders.attempt(fork).outcome == "succeeded"
    assert folders.trace(fork, 2) == folders.trace(parent, 2)
    assert {group["example_index"] for step in (1, 2, 3) for group in folders.trace(parent, step)} == {*range(1, 7)}

    source = {"spec": parent.job().spec, "checkpoint": parent.checkpoint_path(1), "precision": "float32"}
    write_export(ExportOrder(**source, target=tmp_path / "export", merged=False, base_name="some/model"), print)
    assert not [file for file in (tmp_path / "export").iterdir() if b"Question" in file.read_bytes()]
