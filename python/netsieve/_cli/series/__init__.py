"""The commands' work on signals over time. A file is read whole, since its order matters."""
