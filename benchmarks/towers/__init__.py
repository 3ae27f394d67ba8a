"""Cheaper picture encoders than `compact`'s, and what each would cost in accuracy."""
