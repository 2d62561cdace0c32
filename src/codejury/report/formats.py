"""Every format in which a report can be written."""

from msgspec import json, to_builtins

from codejury.domain.report import Forecast, Report
from codejury.report.escaping import json_safe
from codejury.report.page import Page
from codejury.report.terminal import draw_forecast, draw_report
from codejury.report.words import Words

FORMATS = ("text", "json", "markdown", "sarif", "github")


def render(
    report: Report,
    format: str,
    *,
    language: str = "en",
    colour: bool = False,
    width: int | None = None,
) -> str:
    match format:
        case "json":
            return json_text(report_document(report))
        case "markdown":
            from codejury.report.markdown import report_markdown

            return report_markdown(report, language)
        case "github":
            from codejury.report.annotations import annotations

            return annotations(report, Words(language))
        case "sarif":
            from codejury.report.sarif import sarif_log

            return json_text(sarif_log(report))
    page = Page(colour, width)
    draw_report(page, report, Words(language))
    return str(page)


def render_forecast(
    forecast: Forecast,
    format: str,
    *,
    language: str = "en",
    colour: bool = False,
    width: int | None = None,
) -> str:
    if format == "json":
        return json_text(forecast)
    page = Page(colour, width)
    draw_forecast(page, forecast, Words(language))
    return str(page)


def report_document(report: Report) -> dict[str, object]:
    """The public JSON of a report."""
    document: dict[str, object] = to_builtins(report)
    del document["memory"], document["unchecked"]
    document["findings"] = [to_builtins(f) | {"evidence": f.evidence} for f in report.findings]
    return document


def json_text(value: object) -> str:
    return json_safe(json.format(json.encode(value)).decode()) + "\n"
