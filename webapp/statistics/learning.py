"""Says in a sentence whether a run is learning and, if it is not, why."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

# How many steps from each end of a run are compared.
WINDOW = 30
_RECENT_STEPS = 5
_FEWEST_STEPS = 6
# The run is looked at after every step, so a change must stand well clear of the noise.
_STANDARD_ERRORS = 3.0
_NEARLY_ALL = 0.9
_NEAR_FULL_MARKS = 0.95
_HELD_OUT_DROP = 0.05
_HELD_OUT_LOSS_RISE = 0.1  # As a share of its lowest.

Step = Mapping[str, float]


@dataclass(frozen=True)
class Diagnosis:
    tone: Literal["good", "neutral", "warning"]
    sentence: str


def diagnose(first: Sequence[Step], last: Sequence[Step], step_count: int, held_out: Sequence[float]) -> Diagnosis:
    """`first` and `last` are the metrics of up to WINDOW steps at each end; `held_out` is in order of step."""
    if not last:
        return Diagnosis("neutral", "No training step has finished yet.")
    reward, tied, truncated, unscored = (
        _mean(last[-_RECENT_STEPS:], name) for name in ("reward", "tied_share", "truncated_share", "unscored_share")
    )
    if unscored > 0.25:
        return Diagnosis(
            "warning",
            f"The reward could not score {unscored:.0%} of recent rollouts, and those teach nothing. "
            "Open one to see why.",
        )

    before, after, trend = _compare_ends(first, last, step_count)
    if trend > 0:
        return _rising(before, after, held_out, tied, reward)
    if trend < 0:
        return Diagnosis(
            "warning", f"It is getting worse: reward fell from {before:.2f} to {after:.2f}. Try a lower learning rate."
        )
    if tied >= _NEARLY_ALL:
        return _all_tied(tied, reward, truncated)
    if truncated > 0.5:
        verdict = "Too early to tell, but" if step_count < _FEWEST_STEPS else "No clear gain yet, and"
        return Diagnosis(
            "neutral" if step_count < _FEWEST_STEPS else "warning",
            f"{verdict} most answers ({truncated:.0%}) are cut off. Unless you want it to learn to be brief, raise "
            "“Max new tokens”.",
        )
    if step_count < _FEWEST_STEPS:
        return Diagnosis("neutral", "Too early to tell, but rollouts differ in reward, so there is something to learn.")
    return Diagnosis(
        "neutral",
        f"No clear gain yet: reward went from {before:.2f} to {after:.2f}, which is within the noise. Rollouts do "
        "differ in reward, so more steps or a higher learning rate may help.",
    )


def diagnose_loss(
    first: Sequence[Step],
    last: Sequence[Step],
    step_count: int,
    held_out: Sequence[float],
    held_out_losses: Sequence[float],
    score_name: str = "score",
) -> Diagnosis:
    """For a run that no reward steers. One with a teacher is judged by its distance from that teacher."""
    if not last:
        return Diagnosis("neutral", "No training step has finished yet.")
    name, label = ("teacher_kl", "KL from the teacher") if "teacher_kl" in last[-1] else ("loss", "loss")
    before, after, trend = _compare_ends(first, last, step_count, name)
    if all(value > 0 for value in _values([*first, *last], name)):
        # A loss falls fastest at first, and that fall would pass for noise. In logarithms it is even.
        _, _, trend = _compare_ends(_logarithms(first, name), _logarithms(last, name), step_count, name)
    change = f"from {before:.3g} to {after:.3g}"

    apart, is_worse = "", False
    if len(held_out) > 1:
        apart = f" The held-out {score_name} went from {held_out[0]:.2f} to {held_out[-1]:.2f}."
        is_worse = held_out[-1] < held_out[0] - _HELD_OUT_DROP
    elif len(held_out_losses) > 1:
        lowest, latest = min(held_out_losses), held_out_losses[-1]
        is_worse = latest - lowest > _HELD_OUT_LOSS_RISE * abs(lowest)
        apart = f" The held-out loss went from {lowest if is_worse else held_out_losses[0]:.3g} to {latest:.3g}."

    if trend > 0:
        return Diagnosis("warning", f"It is getting worse: {label} rose {change}.{apart} Try a lower learning rate.")
    if trend < 0 and is_worse:
        return Diagnosis("warning", f"It may be overfitting: {label} fell {change} in training.{apart}")
    if trend < 0:
        return Diagnosis("good", f"It is learning: {label} fell {change}.{apart}")
    if step_count < _FEWEST_STEPS:
        return Diagnosis("neutral", f"Too few steps to tell a change in {label} from noise.{apart}")
    return Diagnosis(
        "neutral",
        f"No clear gain in training yet: {label} went {change}, which is within the noise.{apart} "
        "More steps or a higher learning rate may help.",
    )


def since_switch(diagnosis: Diagnosis, step: int) -> Diagnosis:
    """Of a diagnosis made from the steps that one reward has scored. Another's scores are not comparable."""
    sentence = diagnosis.sentence[0].lower() + diagnosis.sentence[1:]
    return replace(diagnosis, sentence=f"Since the reward changed at step {step:,}, {sentence}")


def under_alert(diagnosis: Diagnosis, last: Sequence[Step], auditors: str, *, is_lenient: bool) -> Diagnosis:
    """While the audit disputes the reward, nothing that rests on the reward can be trusted."""
    reward = _mean(last[-_RECENT_STEPS:], "reward")
    if is_lenient:
        doubt = f"The reward is {reward:.2f}, but {auditors} do not bear it out, so it is no sign of learning."
        return Diagnosis("warning", doubt)
    doubt = f"The reward may understate it, as {auditors} give far higher scores."
    return Diagnosis("warning", f"{diagnosis.sentence} {doubt}")


def _rising(before: float, after: float, held_out: Sequence[float], tied: float, reward: float) -> Diagnosis:
    rise = f"reward rose from {before:.2f} to {after:.2f}"
    if len(held_out) > 1 and held_out[-1] < held_out[0] - _HELD_OUT_DROP:
        return Diagnosis(
            "warning",
            f"Training {rise}, but the held-out score fell from {held_out[0]:.2f} to {held_out[-1]:.2f}. "
            "It may be overfitting.",
        )
    if len(held_out) > 1:
        rise += f", and the held-out score went from {held_out[0]:.2f} to {held_out[-1]:.2f}"
    if tied < _NEARLY_ALL:
        return Diagnosis("good", f"It is learning: {rise}.")
    left = "little is left to learn here" if reward >= _NEAR_FULL_MARKS else "it is unlikely to get further"
    return Diagnosis("good", f"It has learnt: {rise}. Nearly all groups now tie, so {left}.")


def _all_tied(tied: float, reward: float, truncated: float) -> Diagnosis:
    if reward >= _NEAR_FULL_MARKS:
        advice = "The model already gets full marks, so give it harder prompts."
    elif truncated > 0.5:
        advice = f"Most answers ({truncated:.0%}) are cut off, so raise “Max new tokens”."
    else:
        advice = "Add a term that gives partial credit, take more samples per prompt, or use easier prompts."
    share = "all" if tied == 1 else f"{tied:.0%} of"
    return Diagnosis(
        "warning", f"It is not learning: {share} groups tie, so no rollout is better than another. {advice}"
    )


def _compare_ends(
    first: Sequence[Step], last: Sequence[Step], step_count: int, name: str = "reward"
) -> tuple[float, float, int]:
    """A metric's mean over the run's first and last thirds, and the sign of the change if it is clear."""
    size = min(WINDOW, max(_FEWEST_STEPS // 2, step_count // 3))
    early, late = _values(first[:size], name), _values(last[-size:], name)
    before, after = _mean(first[:size], name), _mean(last[-size:], name)
    if step_count < _FEWEST_STEPS or min(len(early), len(late)) < 2:
        return before, after, 0
    error = math.sqrt(statistics.variance(early) / len(early) + statistics.variance(late) / len(late))
    clear = abs(after - before) > max(_STANDARD_ERRORS * error, 0.01)
    return before, after, int(math.copysign(1, after - before)) if clear else 0


def _logarithms(steps: Sequence[Step], name: str) -> list[Step]:
    return [{name: math.log(value)} for value in _values(steps, name)]


def _values(steps: Sequence[Step], name: str) -> list[float]:
    return [step[name] for step in steps if name in step]


def _mean(steps: Sequence[Step], name: str) -> float:
    return statistics.fmean(_values(steps, name) or [0.0])
