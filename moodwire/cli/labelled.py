"""To be removed once its importers have moved."""

from moodwire.cli.models import read_labelled
from moodwire.model.training.gold import unzip

__all__ = ["read_labelled", "unzip"]
