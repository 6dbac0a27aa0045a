"""The catalogue of published methods. An entry is a TOML file: what it is for, and a small run that uses it."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from rewards.refusals import Refusal, suggestion
from rewards.registry import Method
from rewards.spec import RewardSpec
from workers.spec import STARTER_MODEL, RunSpec
from workers.staging.file import spec_from
from workers.staging.spec import PipelineSpec

_FOLDER = Path(__file__).parent
_BRIEFLY = {"model": STARTER_MODEL, "steps": 2, "prompts_per_step": 2, "samples_per_prompt": 3, "max_new_tokens": 32}

# What a user may have come for, in their words.
PROBLEMS = {
    "gamed": "My judge is being gamed",
    "ties": "All groups tie",
    "overconfident": "Answers are overconfident",
    "open-ended": "There is no right answer to check",
    "rewriting": "Rewrites change too much, or too little",
    "structured": "Outputs are code, rankings or diagrams",
    "languages": "Answers cross languages",
    "behaviour": "The model flatters, repeats itself or refuses",
    "constraints": "The model ignores part of the prompt",
    "labels": "I have few labels or little data",
    "stored": "I already have replies to learn from",
    "baseline": "I want a standard recipe",
    "unstable": "Training is unstable",
    "exploration": "The model stops exploring",
    "length": "Answers drift in length",
    "episodes": "The task takes several turns",
    "cost": "Training costs too much",
    "diagnosis": "I need to know what training did",
}


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    id: str
    title: str
    kind: str
    paper: str
    fidelity: Literal["follows-source", "inspired-by"]
    summary: str
    use_when: str
    needs: str
    costs: str
    our_choices: str
    problems: tuple[str, ...] = ()  # Keys of PROBLEMS.

    dataset: str
    eval_dataset: str | None = None
    reward: RewardSpec | None = None
    settings: dict[str, Any] = {}  # Where the method is a run's settings rather than a reward.
    template: str = ""  # Where it is a pipeline.
    run: dict[str, Any] = {}  # What makes the example brief: keys of a RUN.toml, or of a pipeline's file.
    compares: dict[str, str] = {}  # Settings of its objective that name a checkpoint, and whose example trains each.

    @property
    def trains(self) -> bool:
        return bool(self.template) or self.example_run().objective.trains

    @property
    def reward_is_its_own(self) -> bool:
        """Whether the reward is part of the method, rather than only of the example."""
        needs = (term.needs() for term in (self.reward.terms if self.reward else ()))
        return self.kind == "reward" or (
            self.kind == "optimisation" and any(one.episodes or one.policy for one in needs)
        )

    @property
    def dataset_path(self) -> Path:
        return _FOLDER / self.dataset

    @property
    def eval_dataset_path(self) -> Path | None:
        return _FOLDER / self.eval_dataset if self.eval_dataset else None

    def pieces(self) -> list[Method]:
        """One of each kind of term, stage and method that it chooses."""
        chosen: list[Method] = [*(self.reward.terms if self.reward and self.reward_is_its_own else ())]
        if self.template:
            chosen += self.example_pipeline().stages
        elif self.settings or not self.trains:
            plain = list(RunSpec.model_validate({"model": STARTER_MODEL}).methods())
            chosen += (method for method in self.example_run().methods() if method not in plain)
        return list({type(method): method for method in chosen}.values())

    def example_pipeline(self) -> PipelineSpec:
        return spec_from({"model": STARTER_MODEL, "template": self.template} | self.run, self.id)

    def example_run(self, **overrides: Any) -> RunSpec:
        return RunSpec.model_validate(_BRIEFLY | self.settings | self.run | overrides)


@cache
def entries() -> dict[str, Entry]:
    return {
        file.stem: Entry.model_validate({"id": file.stem, **tomllib.loads(file.read_text("utf-8"))})
        for file in sorted(_FOLDER.glob("*.toml"))
    }


def entry(method_id: str) -> Entry:
    if method_id not in entries():
        hint = suggestion(method_id, entries())
        raise Refusal(f"There is no method “{method_id}”.{hint} `gradeloop methods list` shows them.")
    return entries()[method_id]
