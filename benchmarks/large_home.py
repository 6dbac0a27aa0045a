"""Fills the empty PostgreSQL of DATABASE_URL for the web benchmarks, which can then share it.

At `--scale 1` it has a million rollouts, nearly all in one run of 100,000 steps, among 300 short runs.
Everything here that returns a model needs `large_home` to have been called, since that sets Django up.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jobs.cli.startup import set_up
from rewards.refusals import Refusal

if TYPE_CHECKING:
    from webapp.models import Run, User

FULL_STEPS = 100_000
RESEARCHER, LONG_RUN = "benchmark-researcher", "The long run"


@dataclass(frozen=True)
class LargeHome:
    run: "Run"
    researcher: "User"
    scale: float


def large_home(scale: float) -> LargeHome:
    """Sets Django up and fills the database, unless it has been filled at this scale already."""
    url = os.environ.get("DATABASE_URL", "")
    if not url.startswith("postgres"):
        raise Refusal("DATABASE_URL must name an empty PostgreSQL database. `.ci/with-services COMMAND` makes one.")
    if not 0.001 <= scale <= 10:
        raise Refusal("The scale must be from 0.001 to 10.")
    # Named after the database, so that benchmarks which share that also share its dataset's files.
    own_home = Path(tempfile.gettempdir(), f"gradeloop-benchmark-{hashlib.sha256(url.encode()).hexdigest()[:12]}")
    os.environ.setdefault("GRADELOOP_HOME", str(own_home))
    _refuse_users_data(url)
    set_up()
    from benchmarks.large_runs import fill
    from webapp.models import Run, User

    marker = f"Made up for benchmarks, at scale {scale:g}."
    if not User.objects.filter(username=RESEARCHER).exists():
        fill(RESEARCHER, LONG_RUN, marker, round(FULL_STEPS * scale), groups_in_others=max(1, round(7 * scale)))
    run = Run.objects.filter(name=LONG_RUN).earliest("pk")
    if run.notes != marker:
        raise Refusal(f"This database was filled at another scale: “{run.notes}” Use an empty one.")
    return LargeHome(run, User.objects.get(username=RESEARCHER), scale)


def _refuse_users_data(url: str) -> None:
    """Before migrating, which would itself change someone's database."""
    import psycopg

    with psycopg.connect(url) as database:
        listed = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        tables = [name for (name,) in listed if not name.startswith(("django_", "auth_"))]
        ours = "SELECT 1 FROM webapp_user WHERE username = %s"
        if "webapp_user" in tables and database.execute(ours, [RESEARCHER]).fetchone():
            return
        for table in tables:
            any_row = psycopg.sql.SQL("SELECT 1 FROM {} LIMIT 1").format(psycopg.sql.Identifier(table))
            if database.execute(any_row).fetchone():
                raise Refusal(f"The database that DATABASE_URL names already holds data, in {table}. Use an empty one.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    began = time.monotonic()
    try:
        home = large_home(parser.parse_args().scale)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    from webapp.models import Rollout, Run

    sizes = {"runs": Run.objects.count(), "steps": home.run.step, "rollouts": Rollout.objects.count()}
    print(json.dumps({"scale": home.scale, "run": home.run.pk, **sizes, "seconds": round(time.monotonic() - began)}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
