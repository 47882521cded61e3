"""Turning a model that runs on torch into one that runs on onnxruntime."""
