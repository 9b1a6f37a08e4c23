"""The former place of the deletion agent."""

from moodwire.streams.cluster.upkeep import add_deletion_agent as add_deletion_agent
