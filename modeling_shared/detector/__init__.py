"""What both models share: the base model and config, and the way from margins to answers."""
