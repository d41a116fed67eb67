"""The user's rows: tables, columns, their encoding, targets and splits."""
