"""The model file, the run folder and ONNX export."""
