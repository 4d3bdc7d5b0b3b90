"""The report as a reader meets it, in Chromium."""

import numpy as np
import pytest

from forecast_harness.report.page import render
from report import made_up

MARKUP = "<b>bold</b> & </script><!-- %{x} `${1}` {{ 7 }} 'q\""


@pytest.fixture
def read(tab, tmp_path):
    """Opens an outcome's report. No test may end with a console error, or with a request for the network."""

    def open_report(outcome):
        (tmp_path / "report.html").write_text(render(outcome)["report.html"], "utf-8")
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    yield open_report
    assert tab.faults == []
    assert tab.outside == []


def drawn(chart):
    chart.scroll_into_view_if_needed()
    chart.locator(".main-svg").first.wait_for()
    return chart


def chart(page, title):
    return drawn(page.locator(f'.chart[aria-label="{title}"]:visible'))


def traces(page, title):
    script = "e => e.data.map(t => ({name: t.name, x: Array.from(t.x), y: Array.from(t.y)}))"
    return chart(page, title).evaluate(script)


def trace(page, title, name):
    return next(one for one in traces(page, title) if one["name"] == name)


def draw_all(page):
    """Scrolls through the charts, and returns their titles."""
    return [drawn(one).get_attribute("aria-label") for one in page.locator(".chart:visible").all()]


def test_every_section_is_drawn_offline_and_fits_a_phone(read):
    page = read(made_up.outcome(made_up.task(series=("a", "b"), horizon=3, quantiles=(0.1, 0.9), gaps=[5])))
    assert page.locator("#data .main-svg").count() == 0, "charts wait until they come into view"
    assert draw_all(page) == [
        *("Skill against naive", "Accuracy against training time"),
        *("Observed and forecast", "Forecast against observed"),
        *("RMSE by step ahead", "RMSE by month", "RMSE by series"),
        *("Best score so far", "Parameter importance", "Best trial: training", "Best trial: validation"),
        *(f"Score against {name}" for name in ("units", "learning rate", "lags", "batch size")),
        *("The series and its split", "Distribution", "By month", "By day of the week"),
        "Correlation with the covariates",
    ]
    assert chart(page, "Observed and forecast").locator(".ytitle").text_content() == "flow (m³/s)"
    assert traces(page, "Correlation with the covariates")[0]["x"] == pytest.approx([1])
    gaps = traces(page, "The series and its split")[1]
    assert [x[:10] for x, y in zip(gaps["x"], gaps["y"], strict=True) if y == 1] == ["2020-01-06"]

    page.set_viewport_size({"width": 380, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 380")


def test_the_charts_follow_the_choice_of_model_series_and_step(read):
    task = made_up.task(series=("a", "b"), horizon=3, quantiles=(0.1, 0.5, 0.9))
    page = read(made_up.outcome(task))
    chart(page, "Observed and forecast")
    for name, option in (("model", "ridge"), ("series", "b"), ("step", "3 ahead")):
        page.select_option(f"#forecasts select[name={name}]", option)

    actual = task.panel.target[1, 320:, 0]
    observed, forecast = (trace(page, "Observed and forecast", name) for name in ("Observed", "ridge"))
    assert observed["x"][0] == "2020-11-16T00:00:00.000", "whatever the reader's time zone"
    assert observed["y"] == pytest.approx(actual)
    assert np.isnan(forecast["y"][:2]).all(), "no origin is three steps before these"
    assert forecast["y"][2:-1] == pytest.approx(actual[2:-1] + 3)
    band = traces(page, "Observed and forecast")[0]["y"]
    assert (band[0], band[-2]) == pytest.approx((actual[2] + 3 + 8, actual[2] + 3 - 8))
    worst = page.locator("#forecasts tbody:visible tr").first.locator("td").all_inner_texts()
    assert (worst[0], worst[-1]) == ("2021-02-03", "150.0")
    colour = page.locator(".leaderboard tr", has_text="ridge").locator(".mark").evaluate("e => e.style.color")
    line = chart(page, "Observed and forecast").locator(".scatterlayer .js-line").last
    assert line.evaluate("e => e.style.stroke") == colour


def test_dragging_zooms_and_the_zoom_outlasts_a_change_of_model(read):
    page = read(made_up.outcome(made_up.task()))
    timeline = chart(page, "Observed and forecast")
    timeline.evaluate("e => e.scrollIntoView({block: 'center'})")
    box = timeline.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 152, steps=3)
    page.mouse.up()
    page.wait_for_function("e => e.layout.xaxis.range[0] > '2020-11-17'", arg=timeline.element_handle())
    zoomed = timeline.evaluate("e => e.layout.xaxis.range")
    assert "2020-12-01" < zoomed[0] < zoomed[1] < "2021-01-15"
    page.select_option("#forecasts select[name=model]", "naive")
    assert trace(page, "Observed and forecast", "naive")
    assert timeline.evaluate("e => e.layout.xaxis.range") == zoomed


def test_tasks_of_every_kind_share_one_report(read):
    hourly = made_up.task("hourly", step="h", horizon=48, stride=24, panel={"timezone": "America/Denver"})
    counted = made_up.task("counted", step="1", targets=("y1", "y2"), gaps=[329, 331])
    page = read(made_up.outcome(hourly, counted, trials=0, failed=[("tft", "Out of memory")]))
    assert "Out of memory" in page.locator("#verdict").inner_text()
    assert page.locator("#forecasts select[name=step] option").all_inner_texts() == [
        "1 to 24 ahead",
        "25 to 48 ahead",
    ]
    forecast = trace(page, "Observed and forecast", "lstm-torch")
    assert forecast["x"][0] == "2020-01-14T01:00:00.000", "08:00 UTC, on Denver's clock"
    assert forecast["y"][:-1] == pytest.approx(hourly.panel.target[0, 320:-1, 0] + 1)

    page.locator("#forecasts").get_by_role("button", name="counted").click()
    page.select_option("#forecasts select[name=target]", "y2")
    observed, dots, *_ = traces(page, "Observed and forecast")
    assert observed["y"][:9] == pytest.approx(counted.panel.target[0, 320:329, 1])
    assert [x for x, y in zip(dots["x"], dots["y"], strict=True) if y > 0] == [330], "between two gaps"
    assert "By month" not in draw_all(page)


def test_names_from_a_users_file_stay_text(read):
    task = made_up.task(MARKUP, series=(MARKUP, "b"), targets=(MARKUP,), panel={"past_names": (MARKUP,)})
    page = read(made_up.outcome(task, models=(MARKUP, "naive"), failed=[("other", MARKUP)]))
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("#forecasts select[name=series] option").first.inner_text() == MARKUP
    assert page.locator(".leaderboard .reason").inner_text() == MARKUP
    assert chart(page, "Observed and forecast").locator(".ytitle").text_content() == f"{MARKUP} (m³/s)"
    for title in (
        "Skill against naive",
        "RMSE by series",
        "Best score so far",
        "Correlation with the covariates",
    ):
        assert MARKUP in chart(page, title).locator("text").all_text_contents()
    assert page.get_by_text("bold", exact=True).count() == 0


def test_a_thousand_series_are_sampled_and_the_report_says_so(read):
    task = made_up.task(series=[f"site {i}" for i in range(1000)], length=100)
    page = read(made_up.outcome(task, trials=0))
    assert "a sample: 100 of 1,000" in page.locator("#forecasts").inner_text()
    page.select_option("#forecasts select[name=series]", "site 999")
    assert trace(page, "Observed and forecast", "Observed")["y"] == pytest.approx(
        task.panel.target[999, 80:, 0]
    )
    assert len(trace(page, "RMSE by series", "naive")["x"]) == 1000
