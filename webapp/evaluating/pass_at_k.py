"""pass@k by the unbiased estimator of Chen et al. (arXiv:2107.03374), and what it says about how to train."""

from collections.abc import Sequence
from functools import lru_cache
from math import comb

from webapp.evaluating.summary import Diagnosis, PassAtK
from webapp.statistics.means import share_of

FEWEST_TO_DIAGNOSE = 4
_RELIABLE, _WITHIN_REACH, _ROOM = 0.9, 0.3, 0.1

Tries = tuple[int, int]  # An example's scored answers, and how many of them passed.


@lru_cache(maxsize=4096)
def pass_at_k(n: int, c: int, k: int) -> float:
    """The chance that k of n answers, drawn without replacement, include one of the c that pass."""
    return 1 - comb(n - c, k) / comb(n, k)


def pass_curve(tries: Sequence[Tries]) -> list[PassAtK]:
    """At k = 1, 2, 4 and so on, and at the most answers that an example has."""
    most = max((n for n, _ in tries), default=0)
    sizes = sorted({2**power for power in range(most.bit_length())} | {most} - {0})
    return [PassAtK(k=k, share=share_of(pass_at_k(n, c, k) for n, c in tries if n >= k)) for k in sizes]


def diagnose(tries: Sequence[Tries]) -> Diagnosis | None:
    """Every example counts with the answers that it has, so an unscored one cannot make more tries look worse."""
    most = max((n for n, _ in tries), default=0)
    if most < FEWEST_TO_DIAGNOSE:
        return None
    never, always = sum(c == 0 for _, c in tries), sum(c == n for n, c in tries)
    first, reached = sum(c / n for n, c in tries) / len(tries), 1 - never / len(tries)
    counts = {"never": never, "sometimes": len(tries) - never - always, "always": always}
    figures = f"One try passes {first:.0%} of the examples, and the best of {most:,} passes {reached:.0%}."
    if first >= _RELIABLE:
        sentence = f"The model already does this reliably. {figures}"
        advice = "There is little left to learn here. Train on harder examples, or against a stricter reward."
        return Diagnosis(finding="reliable", sentence=sentence, advice=advice, **counts)
    if reached < _WITHIN_REACH:
        sentence = f"Most of this is out of the model's reach. {figures}"
        advice = (
            "Reinforcement learning would seldom have a pass to reward. Fine-tune on good answers first, add hints "
            "to the prompts, or start from a stronger model."
        )
        return Diagnosis(finding="out_of_reach", sentence=sentence, advice=advice, **counts)
    if round(reached - first, 9) >= _ROOM:
        sentence = f"The model can do this, but not reliably. {figures}"
        advice = "This is what reinforcement learning mends: it makes the answers that pass more likely."
        return Diagnosis(finding="reachable", sentence=sentence, advice=advice, **counts)
    sentence = f"More tries add little: an example is mostly always passed, or never. {figures}"
    advice = (
        "Most groups would be tied, and teach nothing. Fine-tune on good answers to the examples that it never "
        "passes, or sample at a higher temperature."
    )
    return Diagnosis(finding="split", sentence=sentence, advice=advice, **counts)
