"""``prune_model``: finding, measuring and cutting the feed-forward blocks of torch and ONNX models.

The model always runs itself. A backend watches it, and builds variants with other tensors.
"""
