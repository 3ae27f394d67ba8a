from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataset_scripts.corpus import Row
from dataset_scripts.times import TimeColumn, read_times
from modeling_shared.posts.post_error import PostError


def seconds(*values):
    return read_times([Row("", "", time=value, origin=f"line {n}") for n, value in enumerate(values, 2)]).tolist()


@pytest.mark.parametrize(
    "values",
    [
        ("2024-02-01", "2024-03-14T00:00:00Z"),
        ("01/02/2024", "14.03.2024"),
        ("Thu 01/02/2024", "Thu 14/03/2024"),
        ("00:00 01-02-2024", "00:00 14 03 2024"),
        ("2/1/2024", "3/14/2024"),
        ("2/1/24 12:00 AM", "3/14/24"),
        ("1 Feb 2024", "Thu Mar 14 00: 00: 00 +0000 2024"),
        ("February 01,2024", "14-Mar-24"),
        ("2024年2月1日", "2024/3/14"),
        ("２０２４年２月１号 星期四", "2024年3月14日 下午1:00 +1300"),
        ("2024-02-01 08:00 GMT+8", "2024-03-13 18:30 UTC-05:30"),
        ("Thu Feb 01 2024 08:00:00 GMT+0800 (China Standard Time)", "2024-03-13 20:00 EDT"),
        (45323, "1710374400000"),
        ("20240201", 1710374400),
    ],
)
def test_times_as_people_write_them(values):
    assert seconds(*values) == [1706745600, 1710374400]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "day first or month first"),
        ("Thu 02/04/2026", "day first or month first"),
        ("26/3/14", "year first or last"),
        ("24.01.15", "year first or last"),
        ("260314", "not a clear date"),
        ("5 March", "has no year"),
        ("14:30", "has no year"),
        ("2024-02-01 08:00 CST", "time zone CST"),
        ("9" * 5000, "not a clear date"),
    ],
)
def test_an_unclear_time_is_not_guessed(value, cause):
    with pytest.raises(ValueError, match=f"line 2.*{cause}"):
        seconds(value)


def test_a_day_is_as_written_whatever_its_zone():
    assert TimeColumn([]).day("2024-02-01 01:00 CST") == date(2024, 2, 1)


FORMATS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y/%m/%d", "%a %d/%m/%Y %H:%M", "%d %b %Y", "%B %d,%Y"]


@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=5), st.sampled_from(FORMATS)
)
def test_a_column_is_read_rightly_or_refused(times, form):
    values = [time.strftime(form) for time in times]
    column = TimeColumn(values)
    for time, value in zip(times, values, strict=True):
        try:
            assert column.day(value) == time.date()
        except PostError as error:
            assert "could" in str(error)
