"""GLPN-LLM. These files become remote code: keep them flat, and import names, not modules."""
