"""Tests of "this input adds nothing, given the others", by the projected covariance measure."""
