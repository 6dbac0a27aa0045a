from django import template

from webapp.models import Item, Queue, Stream
from webapp.queries.item_labels import readings_of
from webapp.review.answers import Answers
from webapp.review.readings import DECLINED, Reading, letter
from webapp.review.selection.shortlist import SELECTORS, selector_title

register = template.Library()


@register.filter
def read_for(answers: Answers, item: Item) -> list[Reading]:
    return readings_of(item, answers)


@register.filter
def declined(answers: Answers) -> str:
    return DECLINED.get(answers.declined, "")


@register.filter
def criterion_at(item: Item, position: int) -> str:
    return item.criteria[position].text if position < len(item.criteria) else ""


@register.filter
def chance(probability: float | None) -> str:
    return "–" if probability is None else f"{probability:.3g}"


@register.filter
def task(queue: Queue) -> str:
    questions = queue.questions
    asked = {
        "A/B preference": questions.unit == "pair",
        "ranking": questions.unit == "group",
        "criteria": questions.criteria,
        "correct or not": questions.correctness or questions.each_correct,
        f"rating, 1 to {questions.rating_top}": questions.rating_top,
        "tags": questions.tags,
    }
    return " · ".join(name for name, is_asked in asked.items() if is_asked) or "notes"


@register.filter
def lettered(position: int) -> str:
    return letter(position)


@register.filter
def chosen_by(item: Item) -> str:
    is_named = item.selector in SELECTORS or (item.selector and item.stream == Stream.TARGETED)
    return selector_title(item.selector) if is_named else item.get_stream_display()


@register.filter
def matched(matches: list[bool]) -> str:
    return f"{sum(matches) / len(matches):.0%} of {len(matches):,}" if matches else "–"
