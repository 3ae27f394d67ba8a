"""Find the verdicts whose text a post is about."""
