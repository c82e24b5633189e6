"""Speed and memory against `transformers`, ONNX Runtime and fastText. Run it with `make bench`."""
