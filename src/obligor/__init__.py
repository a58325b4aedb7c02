"""Credit scorecards from raw loan files, with the evidence that they work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from obligor.errors import ObligorError
from obligor.version import __version__

if TYPE_CHECKING:
    from obligor import charts, export, metrics, policy, portfolio, simulate, workbench
    from obligor.binning.result import Bins
    from obligor.card.file import load
    from obligor.card.model import Card
    from obligor.data.typed import read
    from obligor.export.comparison import verify_probes
    from obligor.fitting.fit import fit, fit_bins
    from obligor.workflows.build import build
    from obligor.workflows.demo import demo
    from obligor.workflows.edit import edit
    from obligor.workflows.explain import explain
    from obligor.workflows.export import export_card
    from obligor.workflows.fairness import fair_lending
    from obligor.workflows.import_card import import_card
    from obligor.workflows.init import init
    from obligor.workflows.monitor import compare, monitor, recalibrate
    from obligor.workflows.portfolio import review_portfolio
    from obligor.workflows.rejects import infer_rejects
    from obligor.workflows.score import score
    from obligor.workflows.validate import validate
    from obligor.workflows.verify import verify

__all__ = [
    "Bins",
    "Card",
    "ObligorError",
    "__version__",
    "build",
    "charts",
    "compare",
    "demo",
    "edit",
    "explain",
    "export",
    "export_card",
    "fair_lending",
    "fit",
    "fit_bins",
    "import_card",
    "infer_rejects",
    "init",
    "load",
    "metrics",
    "monitor",
    "policy",
    "portfolio",
    "read",
    "recalibrate",
    "review_portfolio",
    "score",
    "simulate",
    "validate",
    "verify",
    "verify_probes",
    "workbench",
]

# Names load on first use, so that scoring never pays for fitting or charts.
_PACKAGES = {
    "charts",
    "export",
    "metrics",
    "policy",
    "portfolio",
    "simulate",
    "sklearn",
    "workbench",
}
_HOMES = {
    "Bins": "binning.result",
    "Card": "card.model",
    "build": "workflows.build",
    "compare": "workflows.monitor",
    "demo": "workflows.demo",
    "edit": "workflows.edit",
    "explain": "workflows.explain",
    "export_card": "workflows.export",
    "fair_lending": "workflows.fairness",
    "fit": "fitting.fit",
    "fit_bins": "fitting.fit",
    "import_card": "workflows.import_card",
    "infer_rejects": "workflows.rejects",
    "init": "workflows.init",
    "load": "card.file",
    "monitor": "workflows.monitor",
    "read": "data.typed",
    "recalibrate": "workflows.monitor",
    "review_portfolio": "workflows.portfolio",
    "score": "workflows.score",
    "validate": "workflows.validate",
    "verify": "workflows.verify",
    "verify_probes": "export.comparison",
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"obligor.{name}")
    if name in _HOMES:
        return getattr(import_module(f"obligor.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'obligor' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
