"""One HTML file from plain data, and the sections of a study."""
