"""Whether today's workers could take a run. It is never refused for that, since more may start."""

from webapp.models import RewardVersion
from webapp.queries.run_queue import demand_of, fleet
from webapp.scheduling import shortfall
from workers.inference.requests import Finding
from workers.spec import RunSpec


def device_findings(spec: RunSpec, reward: RewardVersion | None) -> list[Finding]:
    demand = demand_of(spec, reward)
    if demand.total <= 1:
        return []
    if lack := shortfall(demand, fleet().serving(None)):
        return [Finding(subject="Devices", level="warning", text=f"{lack} It will wait until more workers start.")]
    return [Finding(subject="Devices", level="good", text=f"The workers have the {demand.total:,} that it needs.")]
