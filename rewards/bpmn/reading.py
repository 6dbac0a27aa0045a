"""Finds BPMN 2.0 XML in a text and reads it. No entity is expanded, and nothing is fetched."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from rewards.bpmn.model import Flow, Kind, Model, Node

NAMESPACE = "http://www.omg.org/spec/BPMN/20100524/MODEL"

# Comparing two models takes time that grows with the square of their size.
_MOST_NODES, _MOST_FLOWS = 500, 2000
_LONGEST_LABEL = 300
_ROOT = re.compile(r"<(?:[\w.-]{1,40}:)?definitions\s|(</(?:[\w.-]{1,40}:)?definitions\s*+>)")
_SUBPROCESSES = ("subProcess", "adHocSubProcess", "transaction")
_TASKS = (f"{kind}Task" for kind in ("user", "service", "send", "receive", "manual", "script", "businessRule"))
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("task", "callActivity", *_TASKS, *_SUBPROCESSES), "activity"),
    **{f"{kind}Event": "event" for kind in ("start", "end", "boundary", "intermediateCatch", "intermediateThrow")},
    **{f"{kind}Gateway": "gateway" for kind in ("exclusive", "parallel", "inclusive", "eventBased", "complex")},
}
# What else the standard lets a process or a subprocess hold.
_OTHER_PARTS = {
    *("sequenceFlow", "documentation", "extensionElements", "laneSet", "association", "group", "textAnnotation"),
    *("dataObject", "dataObjectReference", "dataStoreReference", "dataInputAssociation", "dataOutputAssociation"),
    *("ioSpecification", "ioBinding", "property", "auditing", "monitoring", "incoming", "outgoing", "supports"),
    *("standardLoopCharacteristics", "multiInstanceLoopCharacteristics", "completionCondition", "categoryValueRef"),
    *("resourceRole", "performer", "humanPerformer", "potentialOwner", "supportedInterfaceRef"),
    "correlationSubscription",
}


class InvalidModel(Exception):
    """The message follows "It is not a BPMN model:"."""


def read_model(text: str) -> Model:
    """The last model in the text."""
    root = _parsed(text)
    if root.tag != f"{{{NAMESPACE}}}definitions":
        raise InvalidModel(f"its namespace is not {NAMESPACE}")
    ids = Counter(name for element in root.iter() if _tag(element) and (name := element.get("id")))
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise InvalidModel(f"two elements have the id “{repeated[0][:60]}”")
    model = Model()
    for number, process in enumerate(_children(root, "process")):
        _read_process(model, process, process.get("id") or f"process {number}")
    for collaboration in _children(root, "collaboration"):
        for pool in _children(collaboration, "participant"):
            model.pools[pool.get("id", "")] = _reference(pool, "processRef", ids) or pool.get("id", "")
            model.roles.append(_label(pool))
        for flow in _children(collaboration, "messageFlow"):
            model.messages.append(Flow(_reference(flow, "sourceRef", ids), _reference(flow, "targetRef", ids)))
    model.roles = [*filter(None, (*model.roles, *map(_label, root.iter(f"{{{NAMESPACE}}}lane"))))]
    _check(model)
    return model


def _parsed(text: str) -> Element:
    start, found = None, ""
    for mark in _ROOT.finditer(text):
        if not mark[1]:
            start = mark.start()
        elif start is not None:
            start, found = None, text[start : mark.end()]
    if not found:
        raise InvalidModel("it has no <definitions> element" if start is None else "<definitions> is never closed")
    try:
        return fromstring(found, forbid_dtd=True)
    except (ParseError, ValueError) as error:
        raise InvalidModel(f"its XML is faulty ({str(error)[:200]})") from None


def _read_process(model: Model, process: Element, name: str) -> None:
    pending = [process]
    while pending:
        scope = pending.pop()
        defaults = {element.get("default") for element in scope} - {None}
        for element in scope:
            if (tag := _tag(element)) == "sequenceFlow":
                guarded = element.get("id") in defaults or any(True for _ in _children(element, "conditionExpression"))
                ends = element.get("sourceRef", "").strip(), element.get("targetRef", "").strip()
                model.flows.append(Flow(*ends, _label(element), guarded))
            elif tag in _KINDS:
                node = _node(element, name, scope)
                model.nodes[node.id] = node
                pending += [element] if tag in _SUBPROCESSES else []
            elif tag and tag not in _OTHER_PARTS:
                raise InvalidModel(f"a process cannot hold <{tag[:60]}>")


def _node(element: Element, process: str, scope: Element) -> Node:
    tag = _tag(element)
    if not (name := element.get("id", "").strip()):
        raise InvalidModel(f"a <{tag}> has no id")
    apart = (
        _tag(scope) == "adHocSubProcess"
        or (tag in _SUBPROCESSES and element.get("triggeredByEvent") in ("true", "1"))
        or (_KINDS[tag] == "activity" and element.get("isForCompensation") in ("true", "1"))
        or (tag == "boundaryEvent" and any(True for _ in _children(element, "compensateEventDefinition")))
    )
    link = next((_label(link) or _label(element) for link in _children(element, "linkEventDefinition")), None)
    attached_to = element.get("attachedToRef", "").rpartition(":")[2].strip() if tag == "boundaryEvent" else ""
    return Node(name, tag, _KINDS[tag], _label(element), process, scope.get("id") or process, attached_to, link, apart)


def _check(model: Model) -> None:
    if max(len(model.nodes), len(model.roles)) > _MOST_NODES or len(model.flows) > _MOST_FLOWS:
        raise InvalidModel(f"it has more than {_MOST_NODES} nodes or lanes, or more than {_MOST_FLOWS:,} flows")
    if not model.of("activity"):
        raise InvalidModel("it has no activity")
    ends = [end for flow in model.flows for end in (flow.source, flow.target)]
    for name in (*ends, *(node.attached_to for node in model.of("boundaryEvent"))):
        if name not in model.nodes:
            raise InvalidModel(f"it refers to “{name[:60]}”, which is not one of its nodes")


def _tag(element: Element) -> str:
    """Empty for a diagram's shapes and a vendor's extensions."""
    namespace, _, name = element.tag.rpartition("}")
    return name if namespace == f"{{{NAMESPACE}" else ""


def _children(element: Element, tag: str) -> Iterator[Element]:
    return (child for child in element if _tag(child) == tag)


def _label(element: Element) -> str:
    return " ".join(element.get("name", "").split())[:_LONGEST_LABEL]


def _reference(element: Element, attribute: str, ids: Counter[str]) -> str:
    """These may have a namespace's prefix."""
    name = element.get(attribute, "").rpartition(":")[2].strip()
    if name and name not in ids:
        raise InvalidModel(f"it refers to “{name[:60]}”, which it does not have")
    return name
