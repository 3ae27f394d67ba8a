"""What every checkpoint carries.

Saving joins these files and a model's into one, so no two of them may use one name for different things. Import names,
not modules, and at the top of the file: that is how saving finds what to join.
"""
