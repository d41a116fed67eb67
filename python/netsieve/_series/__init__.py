"""``shrink_series``: signals, lags and units, chosen for a simulation at the user's horizon."""
