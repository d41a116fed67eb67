"""scikit-learn's MLPs and pipelines."""
