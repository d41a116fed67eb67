"""A network on lagged signals as plain data: its arithmetic, and the rows that it runs along."""
