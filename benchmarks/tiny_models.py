"""Random models small enough to train in a blink. They write raw bytes, which makes awkward text for free."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

PAD, BOS, EOS, END_OF_TURN = range(4)
VOCABULARY = 260
# So many ways to stop give answers of varied length.
STOP_IDS = [EOS, END_OF_TURN, *range(230, VOCABULARY)]
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message.role }}:{{ message.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


def tiny_tokenizer(template: str | None = TEMPLATE) -> Any:
    symbols = ["<pad>", "<s>", "</s>", "<end>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        additional_special_tokens=["<end>"],
        chat_template=template,
    )


def tiny_model(model_type: str = "llama", **overrides: Any) -> Any:
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "max_position_embeddings": 256,
        # Larger than usual, so that a wrong position or mask makes a difference that a test can see.
        "initializer_range": 0.1,
        "pad_token_id": PAD,
        "bos_token_id": BOS,
        "eos_token_id": EOS,
    }
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **sizes | overrides))
    model.generation_config.eos_token_id = STOP_IDS
    return model.eval()


def save_tiny_model(folder: Path, model_type: str = "llama", template: str | None = TEMPLATE, **overrides: Any) -> Path:
    tiny_model(model_type, **overrides).save_pretrained(folder)
    tiny_tokenizer(template).save_pretrained(folder)
    return folder
