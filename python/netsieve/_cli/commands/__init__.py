"""A file for each command. Each imports what it computes with only when it runs, so that
``--help`` is quick."""
