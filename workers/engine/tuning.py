"""Which weights a run trains."""

from peft import LoraConfig

from workers.spec import RunSpec


def lora_config(spec: RunSpec, task: str = "CAUSAL_LM") -> LoraConfig | None:
    if spec.tuning != "lora":
        return None
    return LoraConfig(r=spec.lora_rank, lora_alpha=spec.lora_alpha, target_modules="all-linear", task_type=task)
