"""The only classes that a model file can ask for. Their names and fields are a format."""

STORED: dict[str, type] = {}


def stored[Kind: type](kind: Kind) -> Kind:
    """Lets the model file hold instances of a dataclass or an estimator, under its name."""
    STORED[kind.__name__] = kind
    return kind
