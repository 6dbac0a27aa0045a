"""A tiny model that guesses: to any prompt it answers 1, 2 or 3, mostly 1, and stops. So it is partly right."""

import torch

from tests.support.tiny_models import END_OF_TURN, tiny_model, tiny_tokenizer

_ODDS = (0.42, 0.32, 0.26)


def save_guessing_model(folder, answers=("1", "2", "3"), positions=512):
    """Its weights are set by hand: the last token alone decides the next, until training changes that."""
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([answer for answer in answers if len(answer) > 1])
    model = tiny_model(tie_word_embeddings=False, max_position_embeddings=positions, vocab_size=len(tokenizer))
    guesses = tokenizer.convert_tokens_to_ids(list(answers))
    with torch.no_grad():
        embeddings, head = model.model.embed_tokens.weight, model.lm_head.weight
        for layer in model.model.layers:
            layer.self_attn.o_proj.weight.mul_(0.02)
            layer.mlp.down_proj.weight.mul_(0.02)
        # Coordinate 0 says “an answer is due”, and 1 “it was given”. Normalised, the one that is set is near 8.
        embeddings.mul_(0.2)
        embeddings[:, :2] = torch.tensor([1.0, 0.0])
        embeddings[guesses, :2] = torch.tensor([0.0, 1.0])
        head.zero_()
        head[guesses] = 0.05 * torch.randn(len(guesses), head.shape[1])
        head[guesses, 0] = (20 + torch.tensor(_ODDS).log()) / 8
        head[END_OF_TURN, 1] = 20 / 8
    model.generation_config.eos_token_id = [END_OF_TURN]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
