"""Training, and the scikit-learn estimators that wrap it."""
