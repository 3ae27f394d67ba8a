"""The two papers' experiments, and the plain baselines, over seeds."""
