"""Times as people write them, for the split by time and for verdicts. What could mean two days is never guessed."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
from dateutil.parser import parse

from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

from .corpus import Corpus, Row

TIME_COLUMN = "time"
MAX_CHARACTERS = 100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# Hours from UTC. CST, IST and BST are missing because each names several zones.
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10}
# Spellings that dateutil refuses or misreads, and what it reads rightly in their place.
_RESPELLINGS = [
    (r"\(.*\)|(?:星期|周)\w", " "),  # "(China Standard Time)", and weekdays in Chinese
    (r"(\d+) *年 *(\d+) *月 *(\d+) *[日号號]?", r"\1-\2-\3 "),
    (r"上午 *([\d:]+)", r"\1 AM"),
    (r"下午 *([\d:]+)", r"\1 PM"),
    (r"(?<=\d): +(?=\d)", ":"),
    (r",(?=\d{4}\b)", ", "),  # In "May 06,2021" it takes the comma for a decimal point.
    (r"(?i)(?:GMT|UTC) *(?=[+-]\d)", ""),  # It reads "GMT+8" as POSIX does: eight hours west.
]
_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{4}|\d\d?)(?: *[./-] *| +)(\d\d?)(?: *[./-] *| +)(\d{4}|\d\d?)(?![\d:])")
_ORDERS = ("dmy", "mdy", "ymd")


class TimeColumn:
    """Reads the values of one column. Whether 01/02/2024 is in February is settled by the column's other dates."""

    def __init__(self, values: Iterable[object]) -> None:
        self.orders = set(_ORDERS)
        for value in values:
            match = _NUMERIC_DATE.search(_respelled(value))
            if match and len(match[1]) < 4:
                self.orders &= set(_readings(match) or _ORDERS)

    def day(self, value: object) -> date:
        """The day as it was written, whatever its zone."""
        return self._read(value, with_zone=False).date()

    def seconds(self, value: object) -> float:
        """Since 1970. A time with no zone is taken as UTC."""
        time = self._read(value, with_zone=True)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    def _read(self, value: object, with_zone: bool) -> datetime:
        shown = repr(str(value)[:MAX_CHARACTERS])
        text = _respelled(value)
        try:
            if re.fullmatch(r"\d{5,}(\.\d+)?", text):
                return _from_number(text)
            text = _NUMERIC_DATE.sub(self._iso_date, text, count=1)
            time = parse(text, default=datetime(4, 1, 1), ignoretz=not with_zone, tzinfos=_zone_offset)
            if time.year == 4:
                raise PostError("has no year")
        except PostError as error:
            raise PostError(f"{shown} {error}; write it as 2024-01-31, or 2024-01-31 14:00 +0800") from None
        except (ValueError, OverflowError):
            raise PostError(f"{shown} is not a clear date; write it as 2024-01-31") from None
        return time

    def _iso_date(self, match: re.Match[str]) -> str:
        readings = _readings(match)
        if not readings:
            raise ValueError("no such day")
        likely = {order: day for order, day in readings.items() if order in self.orders} or readings
        if len(set(likely.values())) > 1:
            raise PostError(
                "could have the year first or last" if "ymd" in likely else "could be day first or month first"
            )
        return next(iter(likely.values())).isoformat()


def read_times(rows: list[Row]) -> np.ndarray:
    """Each row's time, in seconds since 1970."""
    column = TimeColumn(row.time for row in rows)
    seconds = []
    for row in rows:
        if is_blank(row.time):
            raise ValueError(f"a split by time needs one for every row, and {row.origin} has none (see --time-column)")
        try:
            seconds.append(column.seconds(row.time))
        except PostError as error:
            raise ValueError(f"{row.origin}: {error}") from None
    return np.array(seconds)


def keep_times(corpus: Corpus) -> None:
    """Put the rows' times in the column "time", in UTC, if every one can be read. Training validates by them."""
    if any(TIME_COLUMN in row.columns for row in corpus.rows) or all(is_blank(row.time) for row in corpus.rows):
        return
    try:
        times = [datetime.fromtimestamp(seconds, UTC) for seconds in read_times(corpus.rows)]
    except (ValueError, OverflowError):
        corpus.notes["keep no time, since some are missing or unclear"] = len(corpus.rows)
        return
    for row, time in zip(corpus.rows, times, strict=True):
        row.columns[TIME_COLUMN] = time.isoformat()


def stored_times(rows: list[Row]) -> np.ndarray | None:
    """The column "time" in seconds since 1970, or None unless every row has one that can be read."""
    try:
        return read_times([replace(row, time=row.columns.get(TIME_COLUMN)) for row in rows])
    except ValueError:
        return None


def _respelled(value: object) -> str:
    if len(str(value)) > MAX_CHARACTERS:
        return ""
    text = unicodedata.normalize("NFKC", str(value))
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _readings(match: re.Match[str]) -> dict[str, date]:
    """The day that three numbers name in each order that gives one."""
    readings = {}
    for order in _ORDERS:
        parts = dict(zip(order, match.groups(), strict=True))
        year_format = "%Y" if len(parts["y"]) == 4 else "%y"
        with suppress(ValueError):
            readings[order] = datetime.strptime("{y} {m} {d}".format(**parts), f"{year_format} %m %d").date()
    # No post is from the future, so 31/3/14 is not in 2031.
    past = {order: day for order, day in readings.items() if order != "ymd" or day.year <= date.today().year}
    return past or readings


def _from_number(text: str) -> datetime:
    """Its count of digits tells what a number is."""
    digits = len(text.partition(".")[0])
    if digits == 5:
        return _SPREADSHEET_EPOCH + timedelta(days=float(text))
    if digits in (9, 10):
        return datetime.fromtimestamp(float(text), UTC)
    if digits in (12, 13):
        return datetime.fromtimestamp(float(text) / 1000, UTC)
    if digits in (8, 14) and text.startswith(("19", "20")):  # As in 20240131.
        return parse(text)
    raise ValueError("neither a count of days or seconds, nor a date with its year first")


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONES:
        raise PostError(f"has the time zone {name}, which is unknown or has several meanings")
    return _ZONES[name] * 3600
