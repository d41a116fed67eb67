"""The relevance methods that take options."""

from ._relevance.partial import PartialRetraining

__all__ = ["PartialRetraining"]
