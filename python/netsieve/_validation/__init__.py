"""Which rows belong together, every hold-out and fold, cloning, scorers and the judge."""
