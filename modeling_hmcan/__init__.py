"""HMCAN, on whose features GLPN-LLM is also published. Checkpoints carry these files."""
