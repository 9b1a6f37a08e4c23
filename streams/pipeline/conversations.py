"""The former place of these names."""

from moodwire.streams.pipeline.windows import NOTHING, Named, inherited

__all__ = ["NOTHING", "Named", "inherited"]
