"""The records that pass between the steps. Each is imported from here."""

from moodwire.records.catalogue import *
from moodwire.records.editing import *
from moodwire.records.events import *
from moodwire.records.results import *
from moodwire.records.shifts import *
