"""What Prometheus scrapes. Every label's values are fixed by the code, so none holds a user's text."""

import contextlib
import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import product
from typing import get_args

from django.conf import settings
from django.db import Error
from prometheus_client import CollectorRegistry, Info, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webapp.models import ErrandState, RunState
from webapp.models.workers import DeviceKind
from webapp.monitoring import readiness, traffic
from webapp.monitoring.background import in_background
from webapp.queries.vital_signs import VitalSigns, vital_signs

logger = logging.getLogger(__name__)


class _Database(Collector):
    def collect(self) -> Iterator[Metric]:
        """With the database down, a scrape still says so before Prometheus gives up on it."""
        try:
            signs = in_background(vital_signs).result(2 * readiness.PATIENCE_SECONDS)
        except (Error, TimeoutError) as error:
            logger.warning("Could not read the database for metrics: %s", str(error) or "it timed out")
            signs = None
        yield GaugeMetricFamily("gradeloop_database_up", "Whether the database answered.", signs is not None)
        if signs:
            yield from _families(signs)


class _Disk(Collector):
    def collect(self) -> Iterator[Metric]:
        with contextlib.suppress(OSError):
            usage = shutil.disk_usage(settings.ENV.home)
            yield GaugeMetricFamily("gradeloop_home_free_bytes", "Free space on the home's disk.", usage.free)
            yield GaugeMetricFamily("gradeloop_home_size_bytes", "The size of the home's disk.", usage.total)


def _families(signs: VitalSigns) -> Iterator[Metric]:
    yield _split("runs", "Runs.", "state", RunState.values, signs.runs)
    yield GaugeMetricFamily("gradeloop_queue_length", "Runs waiting for a device.", signs.runs[RunState.QUEUED])
    yield GaugeMetricFamily(
        "gradeloop_queue_oldest_wait_seconds", "The longest wait of a queued run.", signs.oldest_run_wait
    )
    yield _split("errands", "Imports, trials and other errands.", "state", ErrandState.values, signs.errands)
    yield GaugeMetricFamily(
        "gradeloop_errand_oldest_wait_seconds", "The age of the oldest queued errand.", signs.oldest_errand_wait
    )
    yield _split("workers", "Workers.", "state", ("ready", "leaving", "silent"), signs.workers)

    devices = GaugeMetricFamily("gradeloop_devices", "Devices that live workers offer.", labels=["kind", "state"])
    for kind_and_state in product(get_args(DeviceKind), ("free", "busy", "filled")):
        devices.add_metric(kind_and_state, signs.devices[kind_and_state])
    yield devices

    yield CounterMetricFamily("gradeloop_interruptions", "Attempts that were cut short.", signs.interruptions)
    yield GaugeMetricFamily("gradeloop_labels", "Labels stored, with their edits and withdrawals.", signs.labels)
    alerts = Counter(audit=signs.audit_alerts, sampler_gap=signs.gap_alerts)
    yield _split("open_alerts", "Alerts that stand and have not been dismissed.", "kind", alerts, alerts)


def _split(name: str, meaning: str, label: str, values: Iterable[str], counts: Counter[str]) -> Metric:
    """Zeros are included, since a rule cannot fire on a series that is absent."""
    family = GaugeMetricFamily(f"gradeloop_{name}", meaning, labels=[label])
    for value in values:
        family.add_metric([value], counts[value])
    return family


REGISTRY = CollectorRegistry()
for _collector in (_Database(), _Disk(), traffic.REQUESTS, traffic.SECONDS):
    REGISTRY.register(_collector)
ProcessCollector(registry=REGISTRY)
Info("gradeloop_build", "Gradeloop's version.", registry=REGISTRY).info({"version": version("gradeloop")})
