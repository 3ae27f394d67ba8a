"""From a prepared dataset to a checkpoint."""
