"""Notes in the audit log each request that changed something."""
