"""Whether this machine has what a reward needs, asked before any time is spent on it."""

import os
from collections.abc import Iterable

from rewards.components.code_tests import CodeTests
from rewards.judges.spec import Judge
from rewards.programs.languages import LANGUAGES
from rewards.programs.toolchains import require_toolchain
from rewards.refusals import Refusal
from rewards.registry import Method
from rewards.sandbox import require_sandbox
from rewards.spec import RewardSpec


def require_ready(reward: RewardSpec) -> None:
    require_code_can_run(reward)
    require_keys(reward.judges())


def require_code_can_run(reward: RewardSpec) -> None:
    require_sandbox_for(reward.terms)
    for term in reward.terms:
        if isinstance(term, CodeTests) and not term.language_column:
            require_toolchain(LANGUAGES[term.language])


def require_sandbox_for(methods: Iterable[Method]) -> None:
    if any(method.needs().sandbox for method in methods):
        require_sandbox()


def require_keys(judges: Iterable[Judge]) -> None:
    for judge in judges:
        if judge.api_key_env and not os.environ.get(judge.api_key_env):
            raise Refusal(
                f"The judge {judge} takes its key from {judge.api_key_env}, which is not set. Set it where the worker "
                "runs, and restart it."
            )
