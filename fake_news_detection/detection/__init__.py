"""Score the posts in a user's table."""
