"""From any source to a Hub dataset: the schema, readers, splits, the audit and the teacher."""
