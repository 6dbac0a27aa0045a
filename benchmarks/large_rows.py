"""Made-up groups, rollouts and metrics, for `large_home`. They are the same every time."""

import json
import math
import random
from itertools import accumulate
from typing import Any

# Words for searches, by how many rollouts have them. The faded one is a habit that the model loses early on.
COMMON_WORD, UNCOMMON_WORD, RARE_WORD, FADED_WORD, ABSENT_WORD = "answer", "mistake", "zeugma", "Certainly", "walrus"
PROMPT_WORD = "orchard"
GROUP_SIZE, MAX_TOKENS, EXAMPLES = 8, 256, 400
_ENGLISH = (
    "the of and to a is in we that so it for each then this are with have total by number as first has be will now "
    "per from if which gives more find cost need left two after times add there how many one half sum price days hours "
    "step value because equals divide subtract multiply remaining amount week together twice less rate check means"
)
_ONSETS, _VOWELS = "b c d f g h l m n p r s t v st tr ch sh pl br", "a e i o u ea ou ai"
_ENDINGS = ("", "", "s", "ed", "ing", "er", "ly", "tion", "n", "t", "ment")

Row = dict[str, Any]


def skill(progress: float) -> float:
    """The chance of a right answer, that far through a run."""
    return 0.15 + 0.7 * (1 - math.exp(-4 * progress))


def spike_steps(steps: int) -> list[int]:
    """Where the reward falls and the gradient leaps, for one step."""
    return [steps * share // 100 + 1 for share in (13, 47, 82)]


class Author:
    def __init__(self) -> None:
        self._chance = chance = random.Random(0)
        syllables = [onset + vowel for onset in _ONSETS.split() for vowel in _VOWELS.split()]
        coined = ("".join(chance.choices(syllables, k=chance.randint(1, 3))) for _ in range(30_000))
        words = _ENGLISH.split() + [stem + chance.choice(_ENDINGS) for stem in coined]
        zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        drawn = (chance.choices(words, cum_weights=zipf, k=chance.randint(5, 16)) for _ in range(40_000))
        self._sentences = [" ".join(sentence).capitalize() + "." for sentence in drawn]

    def group(self, progress: float, size: int = GROUP_SIZE) -> tuple[Row, list[Row]]:
        chance = self._chance
        place = f" They are in an {PROMPT_WORD}." if chance.random() < 0.01 else ""
        prompt = f"{self._prose(2)}{place} How many of the {chance.randrange(2, 900)} are left?"
        reference = chance.randrange(10_000)
        ease = skill(progress) + chance.uniform(-0.3, 0.3)
        rollouts = [self._rollout(progress, reference, chance.random() < ease) for _ in range(size)]
        rewards = [rollout["reward"] for rollout in rollouts if rollout["reward"] is not None]
        for position, rollout in enumerate(rollouts):
            is_compared = size > 1 and rollout["reward"] is not None
            advantage = round(rollout["reward"] - sum(rewards) / len(rewards), 6) if is_compared else None
            rollout |= {"position": position, "advantage": advantage}
        group = {
            "example_index": chance.randrange(EXAMPLES),
            "prompt": json.dumps([{"role": "user", "content": prompt}]),
            "prompt_text": prompt,
            "reference": str(reference),
            "tied": size > 1 and len(set(rewards)) == 1,
        }
        return group, rollouts

    def _prose(self, sentences: int) -> str:
        return " ".join(self._chance.choices(self._sentences, k=sentences))

    def _rollout(self, progress: float, reference: int, is_right: bool) -> Row:
        chance = self._chance
        truncated, unscored, luck = chance.random() < 0.02 * (1 - progress), chance.random() < 0.002, chance.random()
        is_right = is_right and not truncated
        text = self._prose(14 if truncated else 1 + min(int(chance.expovariate(0.6)), 10))
        if progress < 0.1 and chance.random() < 0.3:
            text = f"{FADED_WORD}! {text}"
        if luck < 0.003:
            text += f" That is a {RARE_WORD}." if luck < 0.0001 else f" Wait, I made a {UNCOMMON_WORD}."
        given = reference if is_right else chance.randrange(10_000)
        if not truncated:
            text += f"\n{chance.randrange(999)} + {chance.randrange(999)} = {given}. The {COMMON_WORD} is {given}."
        overlap = 1.0 if is_right else round(chance.random() * 0.6, 3)
        terms = [
            {"name": "exact_match", "value": float(is_right), "explanation": "", "extracted": str(given)},
            {"name": "token_f1", "value": None if unscored else overlap, "explanation": "", "extracted": None},
        ]
        return {
            "text": text,
            "token_count": MAX_TOKENS if truncated else min(len(text) // 4, MAX_TOKENS - 1),
            "truncated": truncated,
            "reward": None if unscored else (is_right + overlap) / 2,
            "terms": json.dumps(terms),
            "error": "token_f1: timed out" if unscored else "",
        }

    def metrics(self, step: int, steps: int) -> dict[str, float]:
        noise, progress = self._chance.gauss, step / steps
        right = min(max(skill(progress) + noise(0, 0.04), 0), 1)
        values = {
            "reward": 0.15 + 0.85 * right,
            "term:exact_match": right,
            "term:token_f1": 0.3 + 0.7 * right,
            "tied_share": abs(0.35 * progress + noise(0, 0.05)),
            "length": 55 + noise(0, 5),
            "length_min": round(20 + noise(0, 2)),
            "length_max": round(150 + noise(0, 20)),
            "truncated_share": abs(noise(0, 0.02 * (1 - progress))),
            "unscored_share": 0.0,
            "entropy": 1.4 - 0.8 * progress + noise(0, 0.03),
            "loss": noise(0, 0.02),
            "grad_norm": 0.4 + abs(noise(0, 0.1)),
            "learning_rate": 5e-5,
            "seconds_sampling": 1.1 + abs(noise(0, 0.1)),
            "seconds_scoring": abs(noise(0.1, 0.02)),
            "seconds_updating": 0.7 + abs(noise(0, 0.05)),
            "seconds_recording": 0.01,
        }
        if step % 5 == 0:
            values["kl"] = abs(0.2 * progress + noise(0, 0.005))
        return values | ({"reward": 0.01, "grad_norm": 40.0} if step in spike_steps(steps) else {})
