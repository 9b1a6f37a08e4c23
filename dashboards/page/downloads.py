"""The view as a file: the report, and the export."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Literal

from aiohttp import web

from moodwire.dashboards.figures import Figures, View
from moodwire.dashboards.page.messages import query
from moodwire.dashboards.report import as_html, report_of
from moodwire.ports import Summarise
from moodwire.records import Result

_Form = Literal["csv", "xlsx"]
_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html; charset=utf-8",
}


@dataclass
class Downloads:
    figures: Figures
    summarise: Summarise
    write_file: Callable[[IO[bytes], _Form, Iterable[Sequence[Result]], Sequence[str]], None]
    public_url: str | None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/report.html", self._report),
            web.get("/api/export.{form:csv|xlsx}", self._export),
        ]

    async def _report(self, request: web.Request) -> web.Response:
        return _attached(await asyncio.to_thread(self._reported, query(request, View)), "html")

    def _reported(self, view: View) -> bytes:
        period, selection = self.figures.resolve(view)
        report = report_of(self.figures, period, [selection.brand], self.summarise)
        return as_html(report, self.public_url).encode()

    async def _export(self, request: web.Request) -> web.Response:
        form: _Form = "csv" if request.match_info["form"] == "csv" else "xlsx"
        return _attached(await asyncio.to_thread(self._written, query(request, View), form), form)

    def _written(self, view: View, form: _Form) -> IO[bytes]:
        """Whole before it is sent, so that a failure cannot pass for a short file."""
        batches = self.figures.queries.in_time_order(self.figures.resolve(view)[1])
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the reply closes it)
        self.write_file(file, form, batches, self.figures.brands())
        file.seek(0)
        return file


def _attached(content: object, form: str) -> web.Response:
    disposition = f'attachment; filename="moodwire.{form}"'
    headers = {"content-type": _TYPES[form], "content-disposition": disposition}
    return web.Response(body=content, headers=headers)
