"""A network on lagged signals as C: one step at a time, on a state that the caller owns."""
