"""An edit put into words, so that an embedder sees how a text was changed rather than what it is about."""

from rapidfuzz.distance import Indel


def described_edit(before: str, after: str) -> str:
    old, new = before.split(), after.split()
    changes: list[tuple[list[str], list[str]]] = []
    kept, is_open = 0, False
    for step in Indel.opcodes(old, new):
        if step.tag == "equal":
            kept += step.src_end - step.src_start
        else:
            changes += [] if is_open else [([], [])]
            changes[-1][0].extend(old[step.src_start : step.src_end])
            changes[-1][1].extend(new[step.dest_start : step.dest_end])
        is_open = step.tag != "equal"
    lines = (_worded(" ".join(removed), " ".join(added)) for removed, added in changes)
    return "\n".join([f"Keeps {kept} of {len(old)} words.", *lines])


def _worded(removed: str, added: str) -> str:
    if removed and added:
        return f"Replaces “{removed}” with “{added}”."
    return f"Deletes “{removed}”." if removed else f"Inserts “{added}”."
