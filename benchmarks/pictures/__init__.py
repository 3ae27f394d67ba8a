"""What the memory sees in pictures: forgeries, collages and words."""
