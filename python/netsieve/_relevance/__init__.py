"""The relevance of inputs, and their backward elimination."""
