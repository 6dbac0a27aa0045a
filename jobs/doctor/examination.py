"""Runs the checks together, so that a hung service delays the report once and hides nothing else."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass

from django.db import DatabaseError

from jobs.doctor import artefacts, host, services, store
from jobs.doctor.findings import Finding
from rewards.redaction import redact
from rewards.refusals import Refusal, suggestion
from webapp.monitoring.background import in_background
from webapp.monitoring.schema import schema


@dataclass(frozen=True)
class Check:
    look: Callable[[], Iterator[Finding]]
    reads_tables: bool = False
    only_if_named: bool = False

    def findings(self) -> list[Finding]:
        if self.reads_tables and not _tables_are_current():
            # A check that is asked for by name serves as a probe, which must not pass unperformed.
            return [Finding("fault" if self.only_if_named else "skipped", "It needs a fully migrated database.")]
        return list(self.look())


CHECKS = {
    "settings": Check(host.check_settings),
    "home": Check(host.check_home),
    "database": Check(services.check_database),
    "broker": Check(services.check_broker),
    "store": Check(store.check_store, reads_tables=True),
    "artefacts": Check(artefacts.check_artefacts, reads_tables=True),
    "workers": Check(services.check_workers, reads_tables=True),
    "training": Check(host.check_training),
    "sandbox": Check(host.check_sandbox),
    "languages": Check(host.check_languages),
    "heartbeat": Check(services.check_heartbeat, reads_tables=True, only_if_named=True),
}


def examine(names: Sequence[str], seconds: float) -> list[tuple[str, Finding]]:
    for name in names:
        if name not in CHECKS:
            raise Refusal(f"There is no check named “{name}”.{suggestion(name, CHECKS)} There are {', '.join(CHECKS)}.")
    chosen = names or [name for name, check in CHECKS.items() if not check.only_if_named]
    begun = {name: in_background(CHECKS[name].findings) for name in chosen}
    wait(begun.values(), seconds)
    return [(name, finding) for name, outcome in begun.items() for finding in _findings_of(outcome, seconds)]


def _findings_of(outcome: Future[list[Finding]], seconds: float) -> list[Finding]:
    if not outcome.done():
        return [Finding("fault", f"No answer within {seconds:g} s.")]
    if error := outcome.exception():
        return [Finding("fault", redact(str(error)).strip().partition("\n")[0] or type(error).__name__)]
    return outcome.result()


def _tables_are_current() -> bool:
    try:
        return services.has_database() and not ((found := schema()).pending or found.from_a_later_version)
    except DatabaseError:
        return False
