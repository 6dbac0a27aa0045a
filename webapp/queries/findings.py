"""A diagnostic run's findings, whichever it is."""

from webapp.models import Run
from webapp.queries.blind_spots import ProbeFindings
from webapp.queries.geometry import GeometryFindings
from workers.methods.objectives.blind_spot import BlindSpotProbe
from workers.methods.objectives.weight_geometry import WeightGeometry


def findings_of(run: Run) -> ProbeFindings | GeometryFindings | None:
    """None for any other run, and for one whose files have been deleted."""
    try:
        if isinstance(run.objective, BlindSpotProbe):
            return ProbeFindings(run)
        return GeometryFindings(run) if isinstance(run.objective, WeightGeometry) else None
    except FileNotFoundError:
        return None
