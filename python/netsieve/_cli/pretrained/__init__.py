"""What ``netsieve prune`` needs around the pruning: Hugging Face models, their data, and ONNX."""
