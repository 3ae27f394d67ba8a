"""The verdicts on disk, and in users' tables."""
