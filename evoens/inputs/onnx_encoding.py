"""`Encoder.transform` as ONNX operators, from one input per table column."""

import numpy as np

from evoens.inputs.encoder import DATE_PARTS, LINEAR_RANGE, Encoder
from evoens.onnx_graph import ML_DOMAIN, Encoded, Graph, Tensor

_DAY = 86_400
_DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0, a Wednesday


def encode(graph: Graph, encoder: Encoder, columns: np.ndarray) -> Encoded:
    """Adds an input for each of these table columns."""
    blocks: list[Tensor] = []
    for index in columns.tolist():
        name = encoder.names[index]
        if index in encoder.levels:
            blocks.append(
                _one_hot(graph, name, encoder.levels[index], encoder.aliases.get(index, {}))
            )
        else:
            blocks += _scaled_numbers(graph, encoder, index)
    # The encoder's layout, regrouped by table column.
    held = np.concatenate([np.flatnonzero(encoder.source == index) for index in columns])
    position = np.full(len(encoder.source), -1)
    position[held] = np.arange(len(held))
    matrix = Tensor.beside(*blocks)
    return lambda wanted: matrix.take(position[wanted])


def _one_hot(
    graph: Graph, name: str, levels: tuple[str | None, ...], aliases: dict[str, str | None]
) -> Tensor:
    keys, codes = [level or "" for level in levels], np.arange(len(levels), dtype=np.int64)
    if keys.count("") > 1:
        raise ValueError(
            f"Column {name!r} has both empty text and missing cells, which ONNX cannot tell "
            "apart. Make them one or the other, and fit again."
        )
    cells = graph.input(name, object, 'A category; "" if missing.')
    known = dict(zip(keys, codes.tolist(), strict=True))
    known |= {text: levels.index(level) for text, level in aliases.items()}
    lookup = {
        "keys_strings": list(known),
        "values_int64s": list(known.values()),
        "default_int64": -1,
    }
    found = cells.apply("LabelEncoder", dtype=np.int64, domain=ML_DOMAIN, **lookup)
    return found.as_column().apply("Equal", codes, dtype=bool).cast(np.float32)


def _scaled_numbers(graph: Graph, encoder: Encoder, index: int) -> list[Tensor]:
    """The column's scaled numbers, then its missing mark if it has one."""
    is_date, slots = encoder.kinds[index] == "date", np.flatnonzero(encoder.number_source == index)
    meaning = "Seconds since 1970-01-01 UTC" if is_date else "A number"
    cells = graph.input(encoder.names[index], np.float64, f"{meaning}; NaN if missing.").as_column()
    gaps = cells.cast(np.float32).apply("IsNaN", dtype=bool)
    median, scale, low, high = encoder.statistics[:, slots]
    values = gaps.apply("Where", np.float64(0), cells, dtype=np.float64)
    if finest := encoder.finest.get(index):
        logs = (values.apply("Abs") + finest).apply("Log") - float(np.log(finest))
        values = values.beside(values.apply("Sign") * logs)
    values = (_date_parts(values) if is_date else values).apply("Max", low).apply("Min", high)
    values = _asinh(((values - median) / (scale * LINEAR_RANGE)).cast(np.float32))
    scaled = gaps.apply("Where", np.float32(0), values * LINEAR_RANGE, dtype=np.float32)
    return [scaled, gaps.cast(np.float32)] if slots[0] in encoder.marked else [scaled]


def _asinh(values: Tensor) -> Tensor:
    """Through float64: onnxruntime's Asinh is often a bit off, which narrow Gaussians magnify."""
    size = values.apply("Abs").cast(np.float64)
    logs = (size + (size * size + 1).apply("Sqrt")).apply("Log")
    return logs.cast(np.float32) * values.apply("Sign")


def _date_parts(seconds: Tensor) -> Tensor:
    """Gregorian arithmetic on years that start in March, so that leap days come last."""
    whole = (seconds + _DAYS_BEFORE_1970 * _DAY).cast(np.int64)
    days = whole // _DAY
    day = days % 146_097  # within the calendar's cycle of 400 years
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day_of_year = day - (year * 365 + year // 4 - year // 100)
    parts = {
        "seconds": seconds,
        "month": ((day_of_year * 5 + 2) // 153 + 2) % 12 + 1,
        "day_of_week": (days + 2) % 7,
        "hour": whole % _DAY // 3600,
    }
    return Tensor.beside(*(parts[name].cast(np.float64) for name in DATE_PARTS))
