from itertools import count

from webapp.models import Dataset, Queue, Reward, Rubric
from webapp.text import storable


def free_name(model: type[Dataset] | type[Queue] | type[Reward] | type[Rubric], wanted: str) -> str:
    """The name or, if a current one has it, the name with a number, so that a form can tell the two apart."""
    wanted = storable(wanted)[:120]
    taken = set(model.objects.filter(archived=False, name__startswith=wanted[:110]).values_list("name", flat=True))
    if wanted not in taken:
        return wanted
    return next(name for number in count(2) if (name := f"{wanted[:110]} {number}") not in taken)
