"""GLPN-LLM. Checkpoints carry these files, under the rules of `modeling_shared`."""
