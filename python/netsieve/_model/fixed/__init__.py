"""Networks in fixed point: their arithmetic, and the rounding that makes them."""
