"""A whole installation to break, for the soak and the fault tests. It is seen only from outside, with no Django."""
