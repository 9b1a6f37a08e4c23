"""The report: its figures, its HTML, and when it is sent."""

from moodwire.dashboards.report.content import Report, report_of
from moodwire.dashboards.report.document import as_html, bulletin_of

__all__ = ["Report", "as_html", "bulletin_of", "report_of"]
