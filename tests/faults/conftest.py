import pytest
from django.conf import settings

from benchmarks.faults.installation import Installation
from tests.support.chromium import browser_faults, page  # noqa: F401


@pytest.fixture
def installation(tmp_path, tiny_model):
    """On the same stack as the other tests, but with servers of its own, since it crashes them."""
    with Installation(tmp_path, tiny_model, production=settings.ENV.database_url.startswith("postgres")) as made:
        yield made
        for started in made.started:
            print(f"\n{started.process.args}\n{started.output[-6000:]}")
