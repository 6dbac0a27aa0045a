from tests.support.chromium import browser_faults, page  # noqa: F401
