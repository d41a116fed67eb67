"""A fit's findings as facts, as sentences and tables, and as one HTML page."""
