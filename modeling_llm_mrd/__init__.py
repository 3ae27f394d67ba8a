"""LLM-MRD's student. Checkpoints carry these files, under the rules of `modeling_shared`."""
