"""Which rows a run reads, trains on and validates on."""
