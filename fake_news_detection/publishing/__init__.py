"""Save a checkpoint with its card and scores, and put it or a dataset on the Hub."""
