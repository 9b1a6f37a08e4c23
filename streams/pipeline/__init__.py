"""The steps that take a post to its result: reconcile, windows and labelling."""
