"""Find the verdicts whose picture a post shows."""
