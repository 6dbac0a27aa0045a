"""Loaded before Django reads its settings, so that tests never touch a real home."""

import atexit
import gc
import os
import shutil
import tempfile

# With torch, transformers and Django loaded, the collector's passes would take much of the suite's time.
gc.set_threshold(50_000)

for name in [name for name in os.environ if name.startswith(("GRADELOOP_", "OPENAI_"))]:
    del os.environ[name]
_home = tempfile.mkdtemp(prefix="gradeloop-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ.update(
    GRADELOOP_HOME=_home,
    HF_HUB_DISABLE_TELEMETRY="1",
    TRL_EXPERIMENTAL_SILENCE="1",
    # Exact comparisons need the CPU. Tiny models run fastest on one thread.
    CUDA_VISIBLE_DEVICES="",
    OMP_NUM_THREADS="1",
    # Playwright keeps an event loop on the test's thread.
    DJANGO_ALLOW_ASYNC_UNSAFE="1",
)


def pytest_runtest_logstart():
    """accelerate collects garbage twice in every run, which takes a second if it must look through all modules."""
    gc.collect()
    gc.freeze()
