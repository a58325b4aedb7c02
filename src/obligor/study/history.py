"""What follows for a study's other settings once a payment history gives its outcomes."""

from collections.abc import Mapping
from typing import Any, cast

from obligor.study.behaviour import Behaviour
from obligor.study.label import Label
from obligor.study.panel import PanelSettings
from obligor.study.stages import Horizon


def from_history(values: Any, has_data: bool) -> Any:
    """A study's raw values, with `target` named after the label and `data` found."""
    if not isinstance(values, Mapping):
        return values
    label, behaviour, panel = (values.get(key) for key in ("label", "behaviour", "panel"))
    if label is None and behaviour is None:
        if panel is not None:
            raise ValueError('[panel] needs a label, such as label = "fpd30", or [behaviour]')
        return values
    if label is not None and behaviour is not None:
        raise ValueError("give a label or [behaviour], not both")
    key = "behaviour" if label is None else "label"
    if panel is None:
        raise ValueError(f"{key} needs a payment history. Add [panel] (--panel)")
    if values.get("target") is not None and not Label.is_name(values["target"]):
        raise ValueError(f"give target or {key}, not both")
    if Horizon.checked(values.get("outcome") or {}, "outcome") != Horizon():
        raise ValueError(f"{key} sets the horizon, so leave out [outcome]")
    panel = PanelSettings.checked(panel, "panel")
    if label is not None:
        label = label if isinstance(label, Label) else Label.checked(label, "label")
        found = {"label": label, "target": label.name}
        return {**values, **found, **_loans(values, panel, has_data)}
    behaviour = Behaviour.checked(cast(Any, behaviour), "behaviour")
    found = {"behaviour": behaviour, "target": behaviour.outcome.name}
    return {**values, **found, **_history(values, panel, has_data)}


def _loans(values: Mapping[str, Any], panel: PanelSettings, has_data: bool) -> dict[str, Any]:
    """Without data, the panel's loan table is the data."""
    if has_data and values.get("data") is None and panel.loans:
        return {"data": panel.loans, "panel": panel.model_copy(update={"loans": None})}
    return {}


def _history(values: Mapping[str, Any], panel: PanelSettings, has_data: bool) -> dict[str, Any]:
    """The data of a behavioural study is the history itself."""
    if not (has_data and panel.data):
        return {}
    if values.get("data") is not None and str(values["data"]) != str(panel.data):
        raise ValueError(
            "a behavioural study has one history, so give data or panel.data. A table with one "
            "row per loan goes in panel.loans"
        )
    return {"data": panel.data, "panel": panel.model_copy(update={"data": None})}
