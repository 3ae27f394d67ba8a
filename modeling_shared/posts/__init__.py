"""A post as the models read it: its text, its picture and its label."""
