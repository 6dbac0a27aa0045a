"""A tiny model that guesses: to any prompt it answers 1, 2 or 3, mostly 1, and stops. So it is partly right."""

import torch

from tests.support.tiny_models import END_OF_TURN, tiny_model, tiny_tokenizer

ODDS = {"1": 0.42, "2": 0.32, "3": 0.26}


def save_guessing_model(folder):
    """Its weights are set by hand: the last token alone decides the next, until training changes that."""
    model, tokenizer = tiny_model(tie_word_embeddings=False, max_position_embeddings=512), tiny_tokenizer()
    digits = tokenizer.convert_tokens_to_ids(list(ODDS))
    with torch.no_grad():
        embeddings, head = model.model.embed_tokens.weight, model.lm_head.weight
        for layer in model.model.layers:
            layer.self_attn.o_proj.weight.mul_(0.02)
            layer.mlp.down_proj.weight.mul_(0.02)
        # Coordinate 0 says “a digit is due”, and 1 “a digit was given”. Normalised, the one that is set is near 8.
        embeddings.mul_(0.2)
        embeddings[:, :2] = torch.tensor([1.0, 0.0])
        embeddings[digits, :2] = torch.tensor([0.0, 1.0])
        head.zero_()
        head[digits] = 0.05 * torch.randn(len(digits), head.shape[1])
        head[digits, 0] = (20 + torch.tensor(list(ODDS.values())).log()) / 8
        head[END_OF_TURN, 1] = 20 / 8
    model.generation_config.eos_token_id = [END_OF_TURN]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
