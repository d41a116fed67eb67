"""Other forms of a model. Each folder has its reader beside its writer."""
