"""A desk's verdicts, and the rule by which they change a post's result."""
