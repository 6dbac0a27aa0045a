"""Which settings a sweep can vary, and the runs that it comes to. Nothing here writes."""
