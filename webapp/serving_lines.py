"""The lines that serve an export in vLLM and load it in transformers, from the folder that its archive unpacks to."""

import json
import shlex

from workers.exporting import ExportContents

# All that `--max-lora-rank` accepts.
VLLM_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)


def vllm_line(name: str, contents: ExportContents, *, thinking: str = "auto", is_reward: bool = False) -> str | None:
    """None for an adapter of a higher rank than vLLM serves."""
    folder = f"./{name}"
    if not contents.base:
        options = [[folder, "--served-model-name", name], *([["--runner", "pooling"]] if is_reward else [])]
    elif rank := next((rank for rank in VLLM_RANKS if rank >= contents.rank), None):
        options = [
            [contents.base, *(["--revision", contents.revision] if contents.revision else [])],
            ["--enable-lora", "--lora-modules", f"{name}={folder}", "--max-lora-rank", str(rank)],
            # vLLM would otherwise take the chat template and the stop tokens from the base.
            ["--tokenizer", folder, "--generation-config", folder],
        ]
    else:
        return None
    if contents.has_own_code:
        options.append(["--trust-remote-code"])
    if switches := _switches(contents, thinking):
        options.append(["--default-chat-template-kwargs", json.dumps(switches)])
    return "vllm serve " + " \\\n  ".join(map(shlex.join, options))


def loading_lines(name: str, contents: ExportContents, *, thinking: str = "auto", is_reward: bool = False) -> str:
    kind = "AutoModelForSequenceClassification" if is_reward else "AutoModelForCausalLM"
    imports = [f"from transformers import {kind}, AutoTokenizer{', GenerationConfig' * bool(contents.base)}"]
    trust = ", trust_remote_code=True" * contents.has_own_code
    loading = [f"folder = {_quoted(f'./{name}')}", f"tokenizer = AutoTokenizer.from_pretrained(folder{trust})"]
    dtype = f"dtype={_quoted(contents.dtype)}{trust}"
    if contents.base:
        revision = f", revision={_quoted(contents.revision)}" if contents.revision else ""
        imports.insert(0, "from peft import PeftModel")
        loading += [
            f"base = {kind}.from_pretrained({_quoted(contents.base)}{revision}, {dtype})",
            "base.generation_config = GenerationConfig.from_pretrained(folder)",
            "model = PeftModel.from_pretrained(base, folder)",
        ]
    else:
        loading.append(f"model = {kind}.from_pretrained(folder, {dtype})")
    use = _scoring(contents) if is_reward else _answering(contents, thinking)
    return "\n\n".join("\n".join(lines) for lines in (imports, loading, ['prompt = "Your prompt"', *use]))


def _answering(contents: ExportContents, thinking: str) -> list[str]:
    if contents.has_template:
        switches = "".join(f", {name}={value}" for name, value in _switches(contents, thinking).items())
        inputs = [
            'messages = [{"role": "user", "content": prompt}]',
            'inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt"'
            f"{switches})",
        ]
    else:
        inputs = ['inputs = tokenizer(prompt, return_tensors="pt")']
    return [
        *inputs,
        "output = model.generate(**inputs, max_new_tokens=256)",
        'print(tokenizer.decode(output[0, inputs["input_ids"].shape[1]:], skip_special_tokens=True))',
    ]


def _scoring(contents: ExportContents) -> list[str]:
    if contents.has_template:
        inputs = [
            'messages = [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]',
            'inputs = tokenizer.apply_chat_template(messages, return_tensors="pt")',
        ]
    else:
        inputs = ['inputs = tokenizer(prompt, reply, return_tensors="pt")']
    return ['reply = "The reply to score"', *inputs, "print(model(**inputs).logits.item())"]


def _switches(contents: ExportContents, thinking: str) -> dict[str, bool]:
    return {"enable_thinking": thinking == "on"} if contents.has_template and thinking != "auto" else {}


def _quoted(text: str) -> str:
    """A JSON string is also a Python one."""
    return json.dumps(text, ensure_ascii=False)
