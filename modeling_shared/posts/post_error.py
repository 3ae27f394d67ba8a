class PostError(ValueError):
    """One post cannot be read or scored. The others in its batch are unaffected."""
