"""Running an exported encoder on onnxruntime, without torch or transformers."""

import os

# onnxruntime reports its use to Microsoft, unless it finds this variable when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
