"""The base of every immutable, validated value: settings and cards."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from obligor.errors import ObligorError, quoted, suggestion

T = TypeVar("T")

_WANTED = {
    "date_from_datetime_parsing": "should be a date, written as YYYY-MM-DD",
    "float_parsing": "should be a number",
    "string_unicode": "should be text that UTF-8 can hold",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
}


def _as_list(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy and pandas
        value = value.tolist()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return tuple(value) if several else (value,)


OneOrMore: TypeAlias = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Cell: TypeAlias = str | bool | int | float


class Value(BaseModel):
    """Frozen, with no unknown keys and no NaN or infinity."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_min_length=0,  # any limit makes Pydantic refuse text that UTF-8 cannot hold
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Validate `values`, and word the first fault for a person."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ObligorError(f"{where}: " * bool(where) + first_fault(error)) from None

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A changed copy. Unlike Pydantic's, it is validated and shares no cached results."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self.checked({**given, **(update or {})})


class Settings(Value):
    """A value that people type, so a misspelt key gets a suggestion."""

    @property
    def changed(self) -> set[str]:
        """The settings that differ from their defaults."""
        return {
            key
            for key, field in type(self).model_fields.items()
            if getattr(self, key) != field.default
        }

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                homes = [
                    f"{name}.{key}"
                    for name, field in cls.model_fields.items()
                    if key in getattr(field.annotation, "model_fields", ())
                ]
                advice = (
                    suggestion(homes[0], homes) if homes else suggestion(str(key), cls.model_fields)
                )
                raise ValueError(f"unknown setting {quoted(key)}. {advice}")
        return values


def first_fault(error: ValidationError) -> str:
    """One sentence that gives the key, the fault and the value received."""
    fault = error.errors(include_url=False)[0]
    # Pydantic also puts the members of a union in the path; they are no keys of the user's.
    keys = [
        str(part)
        for part in fault["loc"]
        if "[" not in str(part) and part not in ("bool", "int", "float", "str")
    ]
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        message = "is required"
    else:
        wanted = _WANTED.get(fault["type"]) or fault["msg"].removeprefix("Input ")
        wanted = wanted.replace("a valid tuple", "a list")
        wanted = wanted.replace("Tuple", "List")
        message = f"{wanted[0].lower()}{wanted[1:]} (got {quoted(fault['input'])})"
    sentence = f"{'.'.join(keys)}: {message}" if keys else message
    return sentence if sentence.endswith((".", "?")) else sentence + "."
