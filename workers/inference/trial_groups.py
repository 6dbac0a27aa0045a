"""What a few real groups say about the run that is to come."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from rewards.judges.ledger import Usage
from workers.inference.requests import Finding
from workers.spec import RunSpec
from workers.types import Group, drawn_groups


def describe_groups(
    spec: RunSpec, groups: Sequence[Group], usage: Usage, seconds_sampling: float, seconds: float
) -> list[Finding]:
    groups = drawn_groups(groups)
    rollouts = [rollout for group in groups for rollout in group.rollouts]
    other_limits = ", or at a limit of the environment's" * spec.has_episodes
    errors = Counter(rollout.result.error for rollout in rollouts if rollout.result and rollout.reward is None)
    scored = [group for group in groups if group.rewards]
    to_whole_run = spec.steps * spec.prompts_per_step / len(groups)
    findings = [
        _share(
            "Unscored",
            errors.total(),
            len(rollouts),
            "rollouts could not be scored",
            f"The commonest cause was {errors.most_common(1)[0][0]}" if errors else "",
            warn_above=0,
            fail_above=spec.max_unscored_share,
        ),
        _share(
            "Ties",
            sum(group.tied for group in scored),
            len(scored),
            "groups tied",
            "A tied group teaches nothing. Add a term with partial credit, or take more samples for each prompt.",
        ),
        _share(
            "Cut off",
            sum(rollout.truncated for rollout in rollouts),
            len(rollouts),
            f"rollouts were cut off at {spec.max_new_tokens:,} tokens{other_limits}",
            "Raise max new tokens, unless shorter answers are what you are training for.",
        ),
    ]
    if not spec.objective.needs_reward:  # Ties and unscored rollouts then cost it nothing.
        findings = [finding for finding in findings if finding.subject == "Cut off"]
    if usage.calls or usage.cached:
        findings.append(_judge_finding(usage, to_whole_run))
    time = (
        f"Sampling took {_duration(seconds_sampling)} and scoring {_duration(seconds - seconds_sampling)}. At that "
        f"pace the run's {spec.steps:,} steps take {_duration(seconds * to_whole_run)}, before updates and evaluations."
    )
    return [*findings, Finding(subject="Time", level="good", text=time)]


def _share(
    subject: str, count: int, total: int, what: str, advice: str, warn_above: float = 0.5, fail_above: float = 1
) -> Finding:
    level: Literal["good", "warning", "error"] = (
        "error" if count > fail_above * total else "warning" if count > warn_above * total else "good"
    )
    text = f"{count:,} of {total:,} {what}." + ("" if level == "good" else f" {advice}")
    return Finding(subject=subject, level=level, text=text)


def _judge_finding(usage: Usage, to_whole_run: float) -> Finding:
    tokens = usage.input_tokens + usage.output_tokens
    text = f"{usage.calls:,} calls, of which {usage.failures:,} failed, and {usage.cached:,} answered from the cache."
    if tokens:
        # The run's answers will be new, so it pays for what the cache gave here.
        scale = to_whole_run * (usage.calls + usage.cached) / usage.calls
        text += f" They used {tokens:,} tokens" + (f" and cost {usage.cost:.3g}." if usage.cost else ".")
        text += f" Training would use about {tokens * scale:,.0f}"
        text += f" and cost about {usage.cost * scale:,.2f}." if usage.cost else "."
    return Finding(subject="Judges", level="warning" if usage.failures else "good", text=text)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
