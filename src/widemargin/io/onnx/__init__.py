"""A fitted model as a graph of ONNX's standard operators, which computes in float64."""
