"""torch modules. Only a caller who holds one imports these files, and with them torch."""
