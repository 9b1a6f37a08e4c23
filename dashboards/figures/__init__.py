"""The figures that the page, the report and `export` share, from either store."""

from moodwire.dashboards.figures.figures import Feed, Figures, Hour, View, search_for
from moodwire.dashboards.figures.overview import BrandFigures, Figure, Overview
from moodwire.dashboards.figures.people import Author, Copied, People, Shown, ToAnswer
from moodwire.dashboards.figures.wording import Worded, verdict, worded

__all__ = [
    "Author",
    "BrandFigures",
    "Copied",
    "Feed",
    "Figure",
    "Figures",
    "Hour",
    "Overview",
    "People",
    "Shown",
    "ToAnswer",
    "View",
    "Worded",
    "search_for",
    "verdict",
    "worded",
]
