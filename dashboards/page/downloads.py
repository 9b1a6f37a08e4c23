"""The page's routes for files: the report, and the tweets of a view."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Literal
from urllib.parse import quote

from aiohttp import web

from moodwire.dashboards.figures import View
from moodwire.dashboards.figures.analysis import Analysis, Export
from moodwire.dashboards.page.server import get
from moodwire.dashboards.report import report_of
from moodwire.dashboards.report.layout import as_html

_Form = Literal["csv", "xlsx", "parquet"]
_TYPES: dict[_Form, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
}


class _ReportView(View, kw_only=True):
    period: str = "7d"  # as for the command


@dataclass
class Downloads:
    analysis: Analysis
    write_file: Callable[[IO[bytes], _Form, Export], None]
    public_url: str | None

    def routes(self) -> list[web.RouteDef]:
        return [
            get("report.html", _ReportView, self._report),
            get("report.json", _ReportView, functools.partial(report_of, self.analysis)),
            *(
                get(f"export.{form}", View, functools.partial(self._export, form))
                for form in _TYPES
            ),
        ]

    def _report(self, view: View) -> web.Response:
        report = report_of(self.analysis, view)
        html = as_html(report, self.public_url).encode()
        return _attached(html, f"{report.name}.html", "text/html; charset=utf-8")

    def _export(self, form: _Form, view: View) -> web.Response:
        """The file is written whole first, so that a failure cannot pass for a short file."""
        export = self.analysis.export(view)
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the reply closes it)
        self.write_file(file, form, export)
        file.seek(0)
        return _attached(file, f"{export.name}.{form}", _TYPES[form])


def _attached(content: object, name: str, kind: str) -> web.Response:
    """The name has only letters, digits and hyphens, but of any script."""
    plain = name.encode("ascii", "ignore").decode().lstrip("-")
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    return web.Response(
        body=content, headers={"content-type": kind, "content-disposition": disposition}
    )
