"""What a small network learns from: black boxes, ensembles, made rows and distillation."""
