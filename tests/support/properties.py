from hypothesis import HealthCheck, settings

# The same examples on every run, however slow the machine.
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=HealthCheck)
