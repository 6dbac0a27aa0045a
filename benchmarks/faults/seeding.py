"""Fills a new installation with people, a dataset and a reward, and prints what a client needs as JSON."""

import json
import sys
from pathlib import Path

from jobs.cli.startup import set_up

_EXPERTS = 2


def seed(run_file: Path) -> None:
    set_up()
    from benchmarks.web_server import session_cookies
    from webapp.actions.run_files import import_from_disk
    from webapp.actions.tokens import issue_token
    from webapp.models import Role, User

    _, dataset, reward = import_from_disk(run_file)
    assert reward
    researcher = User.objects.create(username="researcher", role=Role.RESEARCHER)
    experts = [User.objects.create(username=f"scripted-oracle-{n}", role=Role.EXPERT) for n in range(_EXPERTS)]
    seeded = {
        "inputs": {"dataset_version_id": dataset.pk, "reward_version_id": reward.pk},
        "token": issue_token(researcher, "Faults"),
        "researcher": session_cookies(researcher),
        "experts": {expert.username: session_cookies(expert) for expert in experts},
    }
    print(json.dumps(seeded))


if __name__ == "__main__":
    seed(Path(sys.argv[1]))
