"""What the diagnostics' engines and pages share. Nothing here loads torch."""
