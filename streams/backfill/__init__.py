"""Takes a change of the catalogue or of the model to the stored posts."""
