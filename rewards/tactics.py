"""Tactics: the things that a sentence can do, such as advise or reassure."""

from typing import Annotated

from pydantic import AfterValidator

# The names are those of MINT's ten tactics of empathy. The descriptions are ours.
EMPATHY = (
    "Advice: Gives advice",
    "Assistance: Offers to help",
    "Emotional expression: Expresses sorrow or sympathy",
    "Empowerment: Praises someone's strength",
    "Information: States a general fact",
    "Paraphrasing: Restates what someone has said",
    "Questioning: Asks a question",
    "Reappraisal: Points out a positive side",
    "Self-disclosure: Tells of the writer's own experience",
    "Validation: Says that a feeling is normal",
)


def name_of(tactic: str) -> str:
    return tactic.partition(":")[0].strip()


def description_of(tactic: str) -> str:
    name, _, description = tactic.partition(":")
    return description.strip() or name.strip()


def _distinct(tactics: tuple[str, ...]) -> tuple[str, ...]:
    if len(tactics) < 2 or len({name_of(tactic).casefold() for tactic in tactics} - {""}) < len(tactics):
        raise ValueError("Give two or more tactics with different names, each such as “Advice: Gives advice”.")
    return tactics


Tactics = Annotated[tuple[str, ...], AfterValidator(_distinct)]
