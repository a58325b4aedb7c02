"""A card as PMML 4.4: a chain of two Scorecards, for the exact points and the printed ones."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, tostring
from xml.sax.saxutils import unescape

from obligor.card.file import CardSource, as_card
from obligor.errors import ObligorError, quoted
from obligor.export.description import heading, provenance
from obligor.export.pmml_expressions import DATA_TYPES, date_fields, element, expression, predicate
from obligor.export.program import Const, Program, Step, Tally, refs_in
from obligor.export.reading import Target
from obligor.export.translate import DEFAULT_REASONS, translate
from obligor.version import __version__

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_INPUT_TYPES = {"number": "double", "text": "string", "boolean": "string", "date": "string"}
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_CONSTANT = re.compile(r'(<Constant dataType="string">)([^<]{2,})')
_INLINE = ("Apply", "Attribute", "DiscretizeBin")
_MOST_INLINE = 3
_BEFORE_THE_SUMS = ("inputs", "derived", "bins", "points")


def to_pmml(card: CardSource, *, reasons: int = DEFAULT_REASONS) -> str:
    """The text of a PMML document whose outputs are named as `card.score` names them."""
    card = as_card(card)
    program = translate(card, Target(unchecked=("date",)), reasons)
    if clash := {each.name for each in program.outputs} & {each.name for each in card.inputs}:
        raise ObligorError(
            f"PMML cannot have an input and a result both named {quoted(min(clash))}. Rename that "
            "column and build the card again, or choose another format."
        )
    fields = [
        element("DataField", name=each.name, **_typed(_INPUT_TYPES[each.kind]))
        for each in program.inputs
    ]
    # The first Scorecard holds these itself.
    summed = {n for s in program.steps if s.name == program.sums[1] for n in refs_in(s.value)}
    early = [f for each in program.inputs if each.kind == "date" for f in date_fields(each.name)]
    early += [
        element("DerivedField", expression(each.value, each.kind), **_described(each))
        for each in program.steps
        if each.section in _BEFORE_THE_SUMS and each.name not in summed
    ]
    application = element("Application", name="Obligor", version=__version__)
    notes = element("Annotation")
    notes.text = "\n".join(["", *heading(card)[2:], "  "])
    document = element(
        "PMML",
        element("Header", application, notes, description=provenance(card)),
        element("DataDictionary", *fields, numberOfFields=str(len(fields))),
        element("TransformationDictionary", *early),
        _chain(program),
        xmlns=_NAMESPACE,
        version="4.4",
    )
    text = "\n".join(_lines(document))
    if found := _NOT_XML.search(text):
        part = re.split('[<>"]', text[: found.end()])[-1]
        raise ObligorError(f"PMML cannot hold the control character that ends {quoted(part)}.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_CONSTANT.sub(_as_cdata, text)}\n'


def _lines(node: Element, margin: str = "") -> Iterator[str]:
    """Indented XML, in which a small element stays on one line."""
    is_small = node.tag in _INLINE and sum(1 for _ in node.iter()) <= _MOST_INLINE
    if is_small or not len(node):
        yield margin + tostring(node, encoding="unicode")
        return
    yield margin + tostring(Element(node.tag, node.attrib), encoding="unicode")[:-3] + ">"
    for child in node:
        yield from _lines(child, margin + " ")
    yield f"{margin}</{node.tag}>"


def _as_cdata(constant: re.Match[str]) -> str:
    """pypmml keeps only the last piece of plain text that its parser delivers in several."""
    return f"{constant[1]}<![CDATA[{unescape(constant[2])}]]>"


def _typed(data_type: str) -> dict[str, str]:
    return {
        "optype": "categorical" if data_type == "string" else "continuous",
        "dataType": data_type,
    }


def _described(step: Step, final: bool = False) -> dict[str, str]:
    """Working numbers are all doubles, since to some evaluators 1 is not 1.0."""
    kind = "number" if step.kind == "integer" and not final else step.kind
    return {"name": step.name, **_typed(DATA_TYPES[kind])}


def _schema(names: Sequence[str]) -> Element:
    return element("MiningSchema", *(element("MiningField", name=name) for name in names))


def _output(step: Step, final: bool, feature: str = "transformedValue") -> Element:
    content = [expression(step.value, step.kind)] if feature == "transformedValue" else []
    is_final = str(final).lower()
    return element(
        "OutputField", *content, **_described(step, final), feature=feature, isFinalResult=is_final
    )


def _chain(program: Program) -> Element:
    inputs = [each.name for each in program.inputs]
    late = {each.name: each for each in program.steps if each.section not in _BEFORE_THE_SUMS}
    whole, exact = (_output(late.pop(name), False, "predictedValue") for name in program.sums)
    results = [_output(each, False) for each in late.values()]
    results += [_output(each, True) for each in program.outputs]
    models = [
        _scorecard(program, inputs, [exact], exact=True),
        _scorecard(program, [*inputs, program.sums[1]], [whole, *results], exact=False),
    ]
    segments = [
        element("Segment", element("True"), model, id=str(number))
        for number, model in enumerate(models, start=1)
    ]
    chain = element("Segmentation", *segments, multipleModelMethod="modelChain")
    return element("MiningModel", _schema(inputs), chain, functionName="regression")


def _scorecard(program: Program, fields: list[str], outputs: list[Element], exact: bool) -> Element:
    characteristics = (_characteristic(each, exact) for each in program.tallies)
    return element(
        "Scorecard",
        _schema(fields),
        element("Output", *outputs),
        element("Characteristics", *characteristics),
        modelName="exact points, in billionths" if exact else "points",
        functionName="regression",
        initialScore=_figure(program.base[exact], exact),
        useReasonCodes=str(not exact).lower(),
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="other",
    )


def _figure(points: int, exact: bool) -> str:
    """Billionths need a decimal point, or some evaluators cut them to 32 bits."""
    return f"{points}.0" if exact else str(points)


def _characteristic(tally: Tally, exact: bool) -> Element:
    points = tally.billionths if exact else tally.points
    rules = [(predicate(test), at) for test, at in tally.bin.branches]
    attributes = []
    for test, at in [*rules, (element("True"), tally.bin.otherwise)]:
        assert isinstance(at, Const)
        assert isinstance(at.value, int)
        attributes.append(element("Attribute", test, partialScore=_figure(points[at.value], exact)))
    reason = {} if exact else {"reasonCode": tally.reason, "baselineScore": repr(tally.baseline)}
    return element("Characteristic", *attributes, name=tally.name, **reason)
