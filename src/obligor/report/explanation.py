"""One applicant's explanation, in words and as a page."""

from obligor.card.attribution import can_attribute
from obligor.card.explanation import Explanation
from obligor.report import formats
from obligor.report.charts.explanations import points_waterfall, shap_waterfall
from obligor.report.notebook import notebook_html
from obligor.report.page import render


def facts(explanation: Explanation) -> list[tuple[str, str]]:
    """Each result that the card gives, with its label."""
    result = explanation.result
    total = explanation.card.base.points + explanation.table["points"].sum()
    known = [
        ("Decision", result.decision, formats.text),
        ("Score", result.score, formats.whole),
        ("Cut-off", explanation.card.policy and explanation.card.policy.cutoff, formats.whole),
        ("Points before the range", total if total != result.score else None, formats.whole),
        ("Exact score", result.score_exact, lambda value: formats.fixed(value, 2)),
        ("PD", result.pd, lambda value: formats.percent(value, 2)),
        ("Train loans below", explanation.percentile, formats.percent),
        ("Tier", result.tier, formats.text),
        ("Limit", result.limit, formats.whole),
        ("Rate", result.rate, lambda value: formats.percent(value, 2)),
        ("Flags", result.flags or None, formats.text),
    ]
    return [(label, write(value)) for label, value, write in known if value is not None]


def explanation_cell(explanation: Explanation) -> str:
    """For a notebook."""
    return notebook_html("explanation", explanation=explanation, facts=facts(explanation))


def explanation_page(explanation: Explanation, title: str, source: str) -> str:
    """A page of its own."""
    charts = [points_waterfall(explanation)]
    charts += [shap_waterfall(explanation)] if can_attribute(explanation.card) else []
    return render(
        "explanation/page.html",
        title=title,
        source=source,
        explanation=explanation,
        facts=facts(explanation),
        charts=charts,
    )
