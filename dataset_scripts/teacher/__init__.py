"""The columns that an LLM adds: reasoning chains and pseudo labels."""
