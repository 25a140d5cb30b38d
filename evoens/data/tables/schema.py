"""What a training table teaches about the tables that come later."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from evoens.stored import stored

Kind = Literal["number", "boolean", "date", "category", "text"]


@stored
@dataclass(frozen=True)
class Column:
    """One column's type. `text` is an ignored column, which is left as written."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    unit: str = ""
    day_first: bool | None = None
    lenient: bool = False  # a cell that is no number counts as missing

    @property
    def is_plain(self) -> bool:
        """Whether its kind alone says how to read it from text."""
        return self.kind != "boolean" and self == Column(self.name, self.kind, self.categories)


@dataclass(frozen=True)
class Schema:
    """Every column of the training file in its order, and how that file was written."""

    columns: tuple[Column, ...]
    target: str | None = None
    header: bool = True
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    aside: tuple[str, ...] = ()  # a saved index or row weights, which have no position

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def without_labels(self) -> Schema:
        return replace(self, columns=tuple(replace(each, categories=()) for each in self.columns))

    def to_dict(self) -> dict[str, Any]:
        """Values that `json.dumps` takes."""
        plain = asdict(Column("", "text"))
        columns = [
            {
                key: value
                for key, value in asdict(column).items()
                if key in ("name", "kind") or value != plain[key]
            }
            for column in self.columns
        ]
        return asdict(replace(self, columns=())) | {"columns": columns}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Schema:
        columns = tuple(
            Column(**{**column, "categories": tuple(column.get("categories", ()))})
            for column in values["columns"]
        )
        lists = {key: tuple(values.get(key, ())) for key in ("missing", "aside")}
        return cls(**{**values, "columns": columns, **lists})
