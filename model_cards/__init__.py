"""Model cards: the template, its renderer, and the cards of the released checkpoints."""
