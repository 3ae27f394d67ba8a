"""What is in a dataset, and what in it would flatter a score."""
