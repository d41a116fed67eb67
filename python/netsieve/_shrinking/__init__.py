"""From a table to a small network: choosing inputs, pruning units and fine-tuning."""
