import argparse
import json

from django.conf import settings

from jobs.cli.startup import say, set_up
from rewards.refusals import Refusal


def run(_arguments: argparse.Namespace) -> int:
    set_up()
    from jobs.storing.adopting import store_home

    if not settings.ENV.artefact_url:
        raise Refusal("There is no store to send to. Set GRADELOOP_ARTEFACT_URL, for example to s3://bucket/prefix.")
    print(json.dumps({"store": settings.ENV.artefact_url, "files": store_home(say)}))
    return 0
