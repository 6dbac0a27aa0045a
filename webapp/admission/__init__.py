"""What a request must pass before Django reads it: limits on its rate and its size. docs/security.md states them."""
