"""A desk's verdicts, and the rule by which they change a post's result."""

import os

# ONNX Runtime, which reads the words in pictures, reports to its maker unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
