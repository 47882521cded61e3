"""The encoder, on torch and on onnxruntime, and its export from one to the other."""

import os

# onnxruntime reports its use to Microsoft, unless it finds this variable when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
