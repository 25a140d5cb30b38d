"""Dates in a declared format, which ARFF gives as a pattern of Java's SimpleDateFormat."""

import re
from contextlib import suppress

import pandas as pd

# The longest run of a letter that is listed stands for all longer ones.
_DIRECTIVES = {"y": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"}
_DIRECTIVES |= {"E": "%a", "EEEE": "%A", "a": "%p", "H": "%H", "k": "%H", "h": "%I", "K": "%I"}
_DIRECTIVES |= {"m": "%M", "s": "%S", "S": "%f", "z": "%Z", "Z": "%z", "X": "%z"}
_PART = re.compile(r"'((?:''|[^'])*)'|([A-Za-z])\2*|%")


def _strptime_format(pattern: str) -> str:
    letters = {part[2] for part in _PART.finditer(pattern)}
    # People write YYYY-MM-DD, dd/mm/yyyy and hh:mm for what Java spells otherwise.
    meant = {"Y": "y", "L": "M"}
    if not letters & {*"MLHhkKs"}:
        meant["m"] = "M"
    if letters & {"M", "L"} or "m" in meant.keys() & letters:
        meant["D"] = "d"
    if "a" not in letters:
        meant |= {"h": "H", "K": "H"}

    def directive(part: re.Match[str]) -> str:
        if part[2] is None:
            return (part[1] or part[0]).replace("''", "'").replace("%", "%%")
        run = meant.get(part[2], part[2]) * len(part[0])
        return _DIRECTIVES[max((key for key in _DIRECTIVES if run.startswith(key)), default=run)]

    return _PART.sub(directive, pattern)


def parse_dates(written: pd.Series, pattern: str) -> pd.Series:
    """Times in UTC; NaT for what does not fit, and throughout for a pattern beyond strptime."""

    def parse(form: str) -> pd.Series:
        return pd.to_datetime(written, format=form, errors="coerce", utc=True).dt.as_unit("us")

    dates = pd.Series(pd.NaT, written.index, "datetime64[us, UTC]")
    with suppress(KeyError, ValueError, re.error):
        form = _strptime_format(pattern)
        dates = parse(form)
        if "%y" in form:  # Java puts a short year at most 20 years ahead
            too_late = dates > pd.Timestamp.now("UTC") + pd.DateOffset(years=20)
            dates = dates.mask(too_late, dates - pd.DateOffset(years=100))
        if dates.count() < written.count():  # Java also takes these parts in their other length
            other = {"%y": "%Y", "%b": "%B", "%B": "%b", "%a": "%A", "%A": "%a", "%Z": "GMT%z"}
            for short in filter(form.__contains__, other):
                dates = dates.fillna(parse(form.replace(short, other[short])))
    if pattern.lower().startswith("yyyy-mm-dd"):  # plain to read, whatever is declared after it
        dates = dates.fillna(
            parse("ISO8601").where(written.str.match(r"\d{4}-\d\d-\d\d", na=False))
        )
    return dates
