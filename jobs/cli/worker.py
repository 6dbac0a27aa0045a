import argparse
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging

from jobs.cli.service_log import with_service_log
from jobs.cli.startup import set_up
from jobs.idle_transactions import end_idle_transactions
from webapp.monitoring.logs import activity
from workers.starting import loading_modules

# Beyond those that errands can hold, so that a message never waits behind them.
_SPARE_THREADS = 2


@with_service_log
def run(_arguments: argparse.Namespace) -> int:
    set_up()
    end_idle_transactions()
    with loading_modules():
        from jobs import errands, tasks  # noqa: F401 - registers the tasks
        from webapp.celery import app

    # Celery's warning is about pickled messages, which this app does not accept.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # With a receiver, Celery adds no handlers of its own, which would know nothing of our format or our secrets.
    setup_logging.connect(lambda **_: None, weak=False)
    activity.info("The worker is starting.")
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    concurrency = errands.THREADS + _SPARE_THREADS
    app.worker_main(["--quiet", "worker", "--pool=threads", f"--concurrency={concurrency}", *options])
    return 0
