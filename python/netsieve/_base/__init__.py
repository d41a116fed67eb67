"""What every room needs: aliases, checks, threads, files, printing and pickling."""
