"""Whether a model keeps the notation's rules. Each metric is the share that do, of the elements it is about."""

from rewards.bpmn.model import Flow, Metrics, Model, Node, share

_AFTER_AN_EVENT_GATEWAY = ("intermediateCatchEvent", "receiveTask")


def syntactic(model: Model) -> Metrics:
    starts, ends = model.of("startEvent"), model.of("endEvent")
    # A subprocess may do without start and end events. Whatever has no flow in, or none out, then serves as one.
    with_start, with_end = ({node.scope for node in events} | model.processes for events in (starts, ends))
    flowing = [node for node in model.nodes.values() if not node.apart]
    first = {node.id for node in starts} | {
        node.id for node in flowing if node.scope not in with_start and not model.incoming[node.id]
    }
    last = {node.id for node in ends} | {
        node.id for node in flowing if node.scope not in with_end and not model.outgoing[node.id]
    }
    reached = first | model.after(first | {node.id for node in model.of("activity") if node.apart})

    def is_connected(node: Node) -> bool:
        is_linked = node.link is not None
        entered = model.incoming[node.id] or node.id in first or (is_linked and node.tag == "intermediateCatchEvent")
        left = model.outgoing[node.id] or node.id in last or (is_linked and node.tag == "intermediateThrowEvent")
        if node.attached_to:
            entered = not model.incoming[node.id] and model.nodes[node.attached_to].kind == "activity"
        return bool(entered and left)

    def pool_of(name: str) -> str | None:
        return model.nodes[name].process if name in model.nodes else model.pools.get(name)

    def crosses_pools(flow: Flow) -> bool:
        at_a_gateway = any(
            end in model.nodes and model.nodes[end].kind == "gateway" for end in (flow.source, flow.target)
        )
        return len({pool_of(flow.source), pool_of(flow.target)} - {None}) == 2 and not at_a_gateway

    between = model.of("intermediateCatchEvent", "intermediateThrowEvent", "boundaryEvent")
    return {
        "has a start event": share(any(node.scope == process for node in starts) for process in model.processes),
        "has an end event": share(any(node.scope == process for node in ends) for process in model.processes),
        "start events only send": share(model.outgoing[node.id] and not model.incoming[node.id] for node in starts),
        "end events only receive": share(model.incoming[node.id] and not model.outgoing[node.id] for node in ends),
        "activities connected": share(is_connected(node) for node in flowing if node.kind == "activity"),
        "intermediate events connected": share(is_connected(node) for node in between if not node.apart),
        "gateways split or join": share(
            is_connected(node) and max(len(model.incoming[node.id]), len(model.outgoing[node.id])) > 1
            for node in model.of("gateway")
        ),
        "event gateways lead to events": share(
            model.nodes[flow.target].tag in _AFTER_AN_EVENT_GATEWAY
            for node in model.of("eventBasedGateway")
            for flow in model.outgoing[node.id]
        ),
        "sequence flows stay inside": share(
            model.nodes[flow.source].scope == model.nodes[flow.target].scope for flow in model.flows
        ),
        "message flows cross pools": share(map(crosses_pools, model.messages)),
        "reachable from a start": share(node.id in reached for node in flowing),
        "able to reach an end": share(node.id in last or model.after([node.id]) & last for node in flowing),
    }
