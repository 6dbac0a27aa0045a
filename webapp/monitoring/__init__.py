"""What an operator sees of a running Gradeloop: its logs, its readiness and its metrics."""
