"""Chosen layers and QLoRA on two CPU ranks."""

import pytest

from tests.support import folders, ranks
from tests.support.tiny_models import save_tiny_model

pytestmark = pytest.mark.slow

CASES = {
    "qlora": {"quantisation": "nf4", "layers": "1-2", "parallelism": "data"},
    "lora": {"layers": "middle", "parallelism": "fsdp", "gradient_checkpointing": True},
    "full": {"layers": "middle", "tuning": "full", "parallelism": "fsdp"},
}


def test_two_ranks_have_the_gradients_of_one_process(tmp_path):
    model = save_tiny_model(tmp_path / "model", num_hidden_layers=3)
    pairs = []
    for name, settings in CASES.items():
        alone = folders.prepare(tmp_path / f"{name}-alone", model, steps=2, **settings | {"parallelism": "data"})
        with ranks.watched(alone):
            assert folders.attempt(alone).outcome == "succeeded"
        pairs.append((folders.prepare(tmp_path / name, model, steps=2, devices=2, **settings), alone))
    assert ranks.run_in_turn([together for together, _ in pairs], tmp_path / "log") == [0, 0]
    for together, alone in pairs:
        ranks.assert_same_gradients(together, alone)
