from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjpossible import read_events
from adjpossible.errors import ParameterError
from adjpossible.readers import files


def read_times(times, **options):
    return read_events(
        pd.DataFrame({"time": times, "row": range(len(times))}), 1, time=0, **options
    )


@pytest.mark.parametrize(
    "notation",
    [
        "2021-03-25 21:05",
        " 2021-03-25T21:05:00.000 ",
        "2021/3/25 21:05:00",
        "2021.03.25 21:05",
        "2021-03-25-21:05",
        "20210325T210500",
        "25.03.2021 21:05",
        "25.03.2021 21.05",
        "25. 3. 2021, 21:05",
        "25.03.2021. 21:05",
        "21:05 25.03.21",
        "25. 03. 2021. 21.05",
        "25 Mar 21 21.05",
        "2021-03-25 21-05",
        "2021-03-25 9.05 PM",
        "25/03/21 21h05",
        "3/25/21 9:05 PM",
        "03-25-2021 09:05:00pm",
        "3/25/2021, 9:05\u202fp.m.",
        "25-Mar-21 21:05",
        "March 25th, 2021 at 9:05 PM",
        "21:05 25/03/2021",
        "Thu Mar 25 21:05:00 2021",
        "2021年3月25日 21:05",
        "２０２１-０３-２５ ２１:０５",
    ],
)
def test_datetime_notations(notation):
    assert read_times([notation]).clock[0] == datetime(2021, 3, 25, 21, 5)


@pytest.mark.parametrize(
    "notation",
    [
        "2021-03-25 22:05:00 +0100",
        "2021-03-26T02:35+05:30",
        "2021-03-25 21:05:00 UTC",
        "2021-03-25T22:05:00+01:00[Europe/Paris]",
        "[25/Mar/2021:14:05:00 -0700]",
        "25/03/2021 14:05-07:00",
        "Thu Mar 25 21:05:00 +0000 2021",
        "Thu, 25 Mar 2021 21:05:00 GMT",
        "Thu Mar 25 2021 22:05:00 GMT+0100 (Central European Time)",
        "Mar 25, 2021, 5:05:00 PM EDT",
        *(f"2021-03-25 23:05 {zone}" for zone in ("UTC +02:00", "GMT +0200", "(UTC+02:00)")),
        *(f"2021-03-25 23:05 {zone}" for zone in ("(CEST)", "CEST+02:00", "+02:00 CEST", "GMT+2")),
        "3/25/2021 4:05 PM EST-05:00",
        "1616706300",
        "1616706300.0",
        "1616706300000",
        "1.6167063e15",
        "1616706300000000000",
    ],
)
def test_zones_and_unix_time(notation):
    assert read_times([notation]).clock[0] == pd.Timestamp("2021-03-25 21:05Z")


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2026, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%d/%m/%y %I:%M:%S.%f %p", "%b %d %Y %H:%M:%S,%f", "%Y-%m-%d %H:%M:%S.%f"]),
)
def test_formatted_times_round_trip(times, variant):
    history = read_times([time.strftime(variant) for time in times], day_first=True)
    assert history.clock.tolist() == sorted(times)


@pytest.mark.parametrize(
    "ascending",
    [
        ["1/13/21 12:05 AM", "1/13/21 1:00 AM", "1/13/21 12:00 PM", "1/13/21 1:00 PM"],
        ["31/12/99", "13/01/00", "01/02/00"],
        ["1492-10-12", "2021-01-01", "9998-12-31"],
        ["2020-12", "2021-01-01", "2 Jan 2021 10:00", "1609700000", "13/01/2021", "Feb 2021"],
        ["-1,5", "0,25", "2", "1.000,5"],
        ["999", "1,000.5", "1,000,000"],
        ["1600000001", "1600000002000", "1600000003"],
        ["1600000000.123456701", "1600000000.123456702"],
        ["1", "1600000000000000001", "1600000000000000002"],
        ["2021-01-01T00:00:00.000000001Z", "2021-01-01T00:00:00.000000002Z"],
        ["1 Jan 2021 0:00:00.000000001", "1 Jan 2021 0:00:00.000000002"],
        pd.to_timedelta([1, 2], "s"),
        pd.period_range("2020", periods=3, freq="M"),
        pd.date_range("2021-10-31", periods=5, freq="h", tz="Europe/Paris"),
    ],
    ids=lambda times: str(times[0]),
)
def test_descending_times_are_sorted(ascending):
    assert list(read_times(ascending[::-1])) == list(range(len(ascending)))[::-1]


def test_times_keep_their_values():
    zoned = pd.date_range("2021-10-31", periods=5, freq="h", tz="Europe/Paris", unit="ns")
    assert read_times(zoned).clock.equals(pd.Series(zoned))
    assert read_times(["20", "1000000000"]).clock.tolist() == [20, 1_000_000_000]
    assert read_times(["202103011200"]).clock.tolist() == [202103011200]
    assert read_times([0.5, -2.0]).clock.tolist() == [-2, 0.5]


def test_sort_is_stable_for_close_times_in_a_wide_range():
    times = np.random.default_rng(1).choice([0, 1, 2, 2**62, 2**62 + 1, -(2**62)], 5000)
    times[::2] = np.arange(2500)  # too few ties to be shuffled
    assert list(read_times(times)) == np.argsort(times, kind="stable").tolist()


def test_nanoseconds_are_preserved_beside_missing_times():
    with pytest.warns(UserWarning, match="1 with an unparseable time.*1 with no time"):
        assert list(read_times(["1600000000000000002", "", "?", "1600000000000000001"])) == [3, 0]


def test_day_first_is_required_only_if_order_depends_on_it():
    dates = ["01/02/2021", "02/01/2021"]
    with pytest.raises(ValueError, match=r"order.*day or the month comes first.*day_first"):
        read_times(dates)
    assert list(read_times(dates, day_first=True)) == [1, 0]
    assert list(read_times(dates, day_first=False)) == [0, 1]
    assert list(read_times([*dates, "12/31/2021"])) == [0, 1, 2]
    assert "day_first" in read_times(["01/02/2021", "01/03/2021"]).notes[0]
    with pytest.raises(ValueError, match="disagree"):
        read_times(["13/01/2021", "01/13/2021"])


def test_ambiguous_comma_requires_decimal():
    with pytest.raises(ValueError, match="decimal="):
        read_times(["1,500", "20"])
    assert list(read_times(["1,500", "20"], decimal=",")) == [0, 1]
    assert list(read_times(["1,500", "20"], decimal=".")) == [1, 0]
    assert list(read_times(["1.500", "20"], decimal=",")) == [1, 0]


def test_date_order_is_resolved_across_blocks(write_file, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 200)
    rows = ["time,track", *["2020-01-01,iso"] * 40, *["01/02/2021,b", "02/01/2021,a"] * 40]
    history = read_events(write_file("\n".join([*rows, "31/12/2021,c"])), "track", time="time")
    assert history.element.names.tolist() == ["iso", "a", "b", "c"]


@pytest.mark.parametrize(
    "invalid", ["2021-02-30", "2021-13-01", "31/31/2021", "2021-01-01 25:00", "Jan 5 10:00",
                "10:30", "2021-01-01 10:00 XYZ", "May", "7", "0000-00-00 00:00:00"]
)  # fmt: skip
def test_invalid_or_partial_time_is_skipped(invalid):
    with pytest.warns(UserWarning, match="1 with an unparseable time"):
        assert list(read_times(["2021-01-02", invalid, "2021-01-01"])) == [2, 0]


def test_unknown_notation_requires_time_format():
    times = ["21|032", "20|300"]
    with pytest.raises(ValueError, match="time_format="):
        read_times(times)
    assert read_times(times, time_format="%y|%j").clock.dt.month.tolist() == [10, 2]


def test_missing_zone_is_noted():
    history = read_times(["2021-01-01 10:00", "2021-01-01 10:30+01:00"])
    assert list(history) == [1, 0]
    assert "read as UTC" in history.notes[0]


@pytest.mark.parametrize(
    "variant", ["{} {} 2021", "{}.{}.2021.", "{} / {} / 2021", "{}/{} 2021", "{}/{}/2021-10:00"]
)
def test_ambiguous_date_raises_in_every_notation(variant):
    dates = [variant.format("01", "02"), variant.format("02", "01")]
    with pytest.raises(ValueError, match="day or the month"):
        read_times(dates)
    assert list(read_times(dates, day_first=True)) == [1, 0]


def test_ambiguous_two_digit_year_position_raises():
    dates = ["21-03-25", "20-12-31"]
    with pytest.raises(ValueError, match="year comes first or last"):
        read_times(dates)
    assert list(read_times(dates, time_format="%y-%m-%d")) == [1, 0]
    assert list(read_times(dates, day_first=True)) == [0, 1]
    history = read_times(["02.04.21", "25.03.21"])
    assert list(history) == [1, 0]
    assert "come last" in history.notes[0]


def test_compact_dates_require_time_format():
    dates = ["01042021", "25032021"]
    with pytest.raises(ValueError, match="without separators"):
        read_times(dates)
    assert list(read_times(dates, time_format="%d%m%Y")) == [1, 0]
    assert list(read_times(dates, decimal=".")) == [0, 1]


def test_ambiguous_point_requires_decimal():
    with pytest.raises(ValueError, match="decimal="):
        read_times(["1.500", "900"])
    assert list(read_times(["1.500", "900"], decimal=".")) == [0, 1]
    assert list(read_times(["1.500", "900", "0.25"])) == [2, 0, 1]


def test_non_english_month_names_raise():
    dates = [f"{day} {month} 2021" for day in range(1, 29) for month in ("Apr", "Mai", "Jun")]
    with pytest.raises(ValueError, match=r"56 valid.*28 with.*Mai.*English"):
        read_times(dates)


@pytest.mark.parametrize(
    ("times", "message"),
    [(["", ""], "no events.*2 with no time"), (["rock", "jazz", "2021-01-01"], "the time column")],
)
def test_column_without_times_raises(times, message):
    with pytest.raises(ValueError, match=message):
        read_times(times)


@pytest.mark.parametrize("time_format", ["%b %d %H:%M:%S", "%b %e %H:%M", "%d.%m."])
@pytest.mark.parametrize(
    ("dates", "years"),
    [
        (["2021-03-02", "2021-03-01"], [1900, 1900]),
        (["2024-03-01", "2024-02-29", "2024-02-28"], [1904] * 3),
        (["2021-12-30", "2021-12-31", "2022-01-01"], [1900, 1900, 1901]),
        (["2022-01-02", "2021-12-30", "2022-01-01", "2021-12-31"], [1900, 1900, 1901, 1901]),
        (["2023-06-01", "2023-12-31", "2024-01-01", "2024-02-29"], [1903, 1903, 1904, 1904]),
        (["2021-06-01", "2021-01-01", "2021-12-31", "2021-05-01", "2021-08-01"], [1900] * 5),
    ],
)
def test_time_format_without_year(time_format, dates, years):
    history = read_times(pd.to_datetime(dates).strftime(time_format), time_format=time_format)
    assert list(history) == np.argsort(dates).tolist()
    assert history.clock.dt.year.tolist() == years
    assert history.clock.dt.strftime("%m-%d").tolist() == [date[5:] for date in sorted(dates)]


@pytest.mark.parametrize("variant", ["%d %b %y", "%d-%b-%y %H:%M", "%b %d, %y", "%d/%m/%y"])
@pytest.mark.parametrize("years", [[1985, 1970], [2021, 1969, 1999], [1985, 1965, 1972]])
def test_two_digit_years_are_in_the_past(variant, years):
    notations = [datetime(year, 3, 22).strftime(variant) for year in years]
    assert read_times(notations, day_first=True).clock.dt.year.tolist() == sorted(years)
    assert read_times(notations, time_format=variant).clock.dt.year.tolist() == sorted(years)


def test_invalid_time_format_is_named():
    with pytest.raises(ParameterError, match="time_format='%Q' is invalid"):
        read_times(["2021"], time_format="%Q")
