"""To be removed once its importers have moved."""

from moodwire.model.training.train import Material

__all__ = ["Material"]
