"""Business process models in BPMN 2.0: reading them, and three kinds of quality."""
