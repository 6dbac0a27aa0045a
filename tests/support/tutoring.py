"""A scripted tutor and judge, and additions that are reported rather than trained."""

import re

from rewards.additions import AdditionLog, Additions
from rewards.criteria import Criterion
from tests.support import records
from workers.events import Added, AdditionRecord

REQUIREMENT, QUESTION = "Reply with the number 3.", "Is the reply 3?"


def tutor(request):
    """Only prompts about sums are mastered. A reply scores 100 on a criterion that names it, and 20 on any other."""
    wanted = request.text.rpartition("\n\n")[2]
    if '"mastered"' in wanted:
        return {"explanation": "Both are fine.", "mastered": "yes" if "+" in request.text else "no"}
    if '"requirement"' in wanted:
        text = "Be brief." if REQUIREMENT in request.text else REQUIREMENT
        return {"requirement": text, "criteria": [{"text": QUESTION, "importance": 75}] * (text == REQUIREMENT)}
    (criterion,) = request.criteria
    return {"explanation": "By its number.", "score": 100 if request.replies[0] in re.findall(r"\d", criterion) else 20}


def added(step, *contents):
    """Each is an example's index, a kind, and any other arguments of `propose`. All are held."""
    additions = Additions(AdditionLog(holding=True), step)
    made = [additions.propose(*content) for content in contents]
    return Added(records=[AdditionRecord(addition=one, example_index=one.example, decision=None) for one in made])


def requirement(example, text=REQUIREMENT):
    return example, "requirement", text, [Criterion(text=QUESTION, points=75)]


def run_with_additions(*contents):
    attempt = records.claimed(records.make_run(name="Harder sums", hold_additions=True))
    records.report(attempt, records.step_done(1), added(1, *contents))
    return attempt
