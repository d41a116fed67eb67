"""A network as plain data, and its rearrangements."""
