"""The subset search among columns, or among a layer's units."""
