"""From posts to the frozen encoders' features."""
