"""What goes out with a checkpoint: its model card, and the evidence for it."""
