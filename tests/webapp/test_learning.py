import pytest

from webapp.statistics.learning import diagnose, diagnose_loss


def diagnosis(rewards, held_out=(), **shares):
    steps = [
        {"reward": reward, "loss": 0.0} | {f"{name}_share": value for name, value in shares.items()}
        for reward in rewards
    ]
    return diagnose(steps[:30], steps[-30:], len(steps), held_out)


RISING = [0.1, 0.15, 0.1, 0.3, 0.5, 0.6, 0.8, 0.85, 0.9]
NOISY = [0.2, 0.7, 0.3, 0.6, 0.2, 0.5, 0.8, 0.3, 0.5]


@pytest.mark.parametrize(
    ("found", "tone", "words"),
    [
        (diagnosis([]), "neutral", "No training step"),
        (diagnosis([0.1, 0.9]), "neutral", "Too early to tell"),
        (diagnosis(RISING), "good", "It is learning: reward rose from 0.12 to 0.85"),
        (diagnosis(RISING, held_out=[0.1, 0.8]), "good", "held-out score went from 0.10 to 0.80"),
        (diagnosis(RISING, held_out=[0.5, 0.2]), "warning", "overfitting"),
        (diagnosis(RISING + [1.0] * 5, tied=1), "good", "little is left to learn"),
        (diagnosis(RISING[::-1]), "warning", "getting worse"),
        (diagnosis(NOISY), "neutral", "No clear gain"),
        (diagnosis([0.5], tied=1), "warning", "not learning: all groups tie"),
        (diagnosis([1.0] * 9, tied=1), "warning", "harder prompts"),
        (diagnosis([0.0] * 9, tied=1, truncated=0.9), "warning", "Most answers (90%) are cut off"),
        (diagnosis(NOISY, truncated=0.75), "warning", "most answers (75%) are cut off"),
        (diagnosis(RISING, unscored=0.4), "warning", "could not score 40%"),
    ],
)
def test_the_sentence_says_whether_and_why(found, tone, words):
    assert found.tone == tone
    assert words in found.sentence


@pytest.mark.parametrize(
    ("losses", "held_out_losses", "tone", "words"),
    [
        ([4.0, 1.5, 0.8, 0.4, 0.3, 0.2, 0.12, 0.1, 0.11], [1.0, 0.5], "good", "loss fell from 2.1 to 0.11"),
        ([4.0, 1.5, 0.8, 0.4, 0.3, 0.2, 0.12, 0.1, 0.11], [1.0, 0.5, 0.9], "warning", "overfitting"),
        ([1.0, 1.1, 1.0, 2.0, 3.0, 4.0, 5.0, 5.2, 5.1], [], "warning", "loss rose"),
        ([0.2, -0.3, 0.1, 0.0, 0.2, -0.1, 0.3, -0.2, 0.0], [], "neutral", "within the noise"),
        ([4.0, 0.1], [], "neutral", "Too few steps"),
    ],
)
def test_a_run_with_no_reward_is_judged_by_its_loss(losses, held_out_losses, tone, words):
    steps = [{"loss": loss} for loss in losses]
    diagnosis = diagnose_loss(steps, steps, len(steps), [], held_out_losses)
    assert diagnosis.tone == tone
    assert words in diagnosis.sentence
