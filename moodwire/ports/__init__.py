"""What the steps need from the model and the connectors. Each port is imported from here."""

from moodwire.ports.queries import *
from moodwire.ports.scorers import *
from moodwire.ports.sources import *
from moodwire.ports.stores import *
