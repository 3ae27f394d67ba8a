"""Times as people write them, for the split by time and for verdicts."""

import re
from datetime import UTC, date, datetime

import numpy as np
from dateutil.parser import parse

from modeling_shared.pictures import is_blank

from .corpus import Row

_DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b")
_SPREADSHEET_DAYS_TO_1970 = 25569


def read_times(rows: list[Row]) -> np.ndarray:
    """Seconds since 1970. A time with no zone is taken as UTC."""
    if lacking := next((row for row in rows if is_blank(row.time)), None):
        raise ValueError(f"a split by time needs one for every row, and {lacking.origin} has none (see --time-column)")
    return np.array([time.timestamp() for time in _read_all(rows)])


def read_dates(rows: list[Row]) -> list[date]:
    """The day as it was written, whatever its zone."""
    dates = [time.date() for time in _read_all(rows)]
    for row, day in zip(rows, dates, strict=True):
        if day.year == 1970:  # What a date without a year is given.
            raise ValueError(f"{row.origin}: {row.time!r} has no year; write it as 2024-01-31")
    return dates


def _read_all(rows: list[Row]) -> list[datetime]:
    day_first = _is_day_first(rows)
    times = []
    for row in rows:
        try:
            times.append(_read_one(str(row.time).strip(), day_first))
        except (ValueError, OverflowError):
            raise ValueError(f"{row.origin}: {row.time!r} is not a clear date; write it as 2024-01-31") from None
    return times


def _is_day_first(rows: list[Row]) -> bool:
    """Whether 01/02/2024 is in February. One date past the 12th settles it for the whole column."""
    found = [(row, int(m[1]), int(m[2])) for row in rows if (m := _DAY_AND_MONTH.match(str(row.time).strip()))]
    day_first, month_first = any(first > 12 for _, first, _ in found), any(second > 12 for _, _, second in found)
    unclear = [row for row, first, second in found if first != second]
    if unclear and day_first == month_first:
        row = unclear[0]
        raise ValueError(f"{row.origin}: {row.time!r} could be day first or month first; write dates as 2024-01-31")
    return day_first


def _read_one(text: str, day_first: bool) -> datetime:
    if re.fullmatch(r"\d+(\.\d+)?", text) and len(text.partition(".")[0]) in (5, 9, 10, 12, 13):
        number = float(text)  # By its size: a spreadsheet's days, or seconds or milliseconds since 1970.
        if number < 1e5:
            return datetime.fromtimestamp((number - _SPREADSHEET_DAYS_TO_1970) * 86400, UTC)
        return datetime.fromtimestamp(number / (1000 if number > 1e11 else 1), UTC)
    if re.match(r"\d\d-\d\d-\d\d\b", text):
        raise ValueError("the year could be first or last")
    time = parse(
        re.sub("[年月]", "-", text).replace("日", " "),
        dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)),
        default=datetime(1970, 1, 1),
    )
    return time.replace(tzinfo=time.tzinfo or UTC)
