"""Tables as people save them, and the results that we write back."""
