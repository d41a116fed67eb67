"""``prune_model`` beside Torch-Pruning and variance scoring. See docs/pruning.md."""
