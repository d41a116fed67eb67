"""Networks for other runtimes, in raw units."""
