"""Write a checkpoint whole, to a folder or to the Hub."""
