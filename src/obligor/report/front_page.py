"""The demo's front page: the life of one card, with a link to each report."""

from collections.abc import Mapping

from obligor.monitoring.comparison import Comparison
from obligor.monitoring.recalibration import Recalibration
from obligor.monitoring.results import Monitoring
from obligor.report.card_comparison import comparison_findings
from obligor.report.monitoring_findings import verdict
from obligor.report.page import render
from obligor.validation.results import Build


def front_page(
    build: Build,
    monitoring: Monitoring,
    recalibration: Recalibration,
    comparison: Comparison,
    commands: Mapping[str, str],
    links: Mapping[str, str],
) -> str:
    """Every figure on it comes from the results."""
    cohorts = monitoring.overall("cohorts")
    return render(
        "demo/index.html",
        title="The life of a scorecard",
        build=build,
        monitoring=monitoring,
        first=cohorts.row(0, named=True),
        last=cohorts.row(-1, named=True),
        verdict=verdict(monitoring),
        cards=recalibration.table.to_dicts(),
        findings=comparison_findings(comparison),
        commands=commands,
        links=links,
    )
