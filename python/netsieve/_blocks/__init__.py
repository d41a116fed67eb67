"""``prune_model``: finding, measuring and cutting the parts of torch and ONNX models.

The model always runs itself. A backend watches it, and builds variants with other tensors.
"""
