"""Which models can have a prompt computed once for a whole group.

The shortcuts need plain attention that takes its positions from `position_ids` and its mask from the caller. A model
with recurrent layers or ALiBi would accept both and silently compute something else, so a family is listed only when a
test shows that it gives the same numbers both ways. Any other model takes the plain, slower path.
"""

import math

from transformers import PreTrainedModel

PLAIN_ATTENTION = frozenset(
    {
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
        "smollm3",
    }
)


def has_plain_attention(model: PreTrainedModel) -> bool:
    return model.config.model_type in PLAIN_ATTENTION


def has_plain_head(model: PreTrainedModel) -> bool:
    """Whether its logits are just the last hidden state times the output layer's weights."""
    adjusted = any(getattr(model.config, name, None) for name in ("final_logit_softcapping", "logits_scaling"))
    return has_plain_attention(model) and not adjusted and model.get_output_embeddings().bias is None


def shareable_length(model: PreTrainedModel) -> float:
    """The longest prompt plus completion that may be trained under a shared-prompt mask."""
    config = model.config
    # Flash attention ignores a dense mask.
    if not has_plain_attention(model) or config._attn_implementation not in ("sdpa", "eager"):
        return 0
    # The mask replaces a sliding window.
    limits = (getattr(config, "sliding_window", None), longrope_threshold(model))
    return min((limit for limit in limits if limit), default=math.inf)


def longrope_threshold(model: PreTrainedModel) -> int | None:
    """The length past which a LongRoPE model changes the frequencies of every position in a batch."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    return rope.get("original_max_position_embeddings") if rope.get("rope_type") == "longrope" else None
