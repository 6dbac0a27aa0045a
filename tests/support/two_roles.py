"""A model that guesses among a rubric of two criteria, a rubric of one and a text that is no rubric, in either role."""

import json

from tests.support.guessing import save_guessing_model
from tests.support.stand_ins import stand_in

TEXTS = ("- Names a cat\n- Names a dog", "- Names a dog [points: 5]", "No idea")
SETTINGS = {
    "recipe": "two-roles",
    "objective": {"kind": "two_roles", "max_new_tokens": 3},
    "max_new_tokens": 3,
    "samples_per_prompt": 4,
    "prompts_per_step": 2,
    "learning_rate": 3e-3,
}


def save_writing_model(folder):
    config = save_guessing_model(folder, TEXTS) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": 4096}))
    return folder


def written_rubrics(**settings):
    return {"kind": "written_rubrics", "embedder": stand_in("sentence-transformers/all-MiniLM-L6-v2"), **settings}
