"""Small BPMN models, from paths such as "start > Pay > end"."""

from itertools import pairwise

_TAGS = {"start": "startEvent", "end": "endEvent", "xor": "exclusiveGateway", "and": "parallelGateway"}


def bpmn(*paths, inside="", beside=""):
    """A capitalised name is a task's label. Any other is a tag's short name, with a digit to tell two apart."""
    walks = [path.split(" > ") for path in paths]
    ids = {name: f"n{at}" for at, name in enumerate(dict.fromkeys(name for walk in walks for name in walk))}
    nodes = [
        f'<task id="{key}" name="{name}"/>' if name[0].isupper() else f'<{_TAGS[name.rstrip("123")]} id="{key}"/>'
        for name, key in ids.items()
    ]
    steps = [step for walk in walks for step in pairwise(walk)]
    flows = [f'<sequenceFlow id="f{at}" sourceRef="{ids[a]}" targetRef="{ids[b]}"/>' for at, (a, b) in enumerate(steps)]
    process = f'<process id="p">{"".join(nodes + flows)}{inside}</process>'
    return f'<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">{process}{beside}</definitions>'
