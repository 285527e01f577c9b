"""The report, as a real browser shows it."""

import os
import random
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from support.user import EXAMPLES, needs, write_csv

pytestmark = needs("chromedriver")

HOSTILE = "<img src=x onerror=alert(1)>&'\"</svg><script>"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    for flag in ["--headless", "--disable-gpu", "--no-first-run", "--window-size=1100,900", *quiet]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(options=options, service=service) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_report(server, *arguments):
        server.cli("report", *arguments, "-o", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    return open_report


def texts(elements):
    return [element.text for element in elements]


def test_a_classifiers_report_has_every_part(examples, show, browser):
    find = show(examples, "penguins", EXAMPLES / "penguins.csv")
    model = examples.api.GetModel(model="penguins").model
    assert browser.title == "penguins@1"
    assert float(find("#score td")[0].text) == pytest.approx(model.held_out_loss, rel=0.01)
    best = max(model.columns, key=lambda column: column.relevance).name
    assert find("#importance th")[0].text == find("#effects figcaption")[0].text == best
    assert "island" in texts(find("#effects figcaption"))
    assert texts(find("#rows figcaption")) == ["Calibration", "ROC curve"]
    assert "like the training table" in find("#drift")[0].text
    assert all(picture.size["width"] > 300 for picture in find("svg"))
    assert find("#effects .band")[0].size["height"] > 0
    assert not find("script, link, img, [src], [href]")
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


def test_a_densitys_report_with_rows_without_their_target_and_without_rows(
    examples, show, tmp_path
):
    find = show(examples, "crash", EXAMPLES / "mcycle.csv")
    assert texts(find("#rows figcaption")) == ["Calibration", "Predicted against actual"]
    find = show(examples, "crash", write_csv(tmp_path / "late.csv", times=range(50, 150)))
    assert "have drifted" in find("#drift .alarm")[0].text and not find("#rows svg")
    assert texts(show(examples, "crash")("figcaption")) == ["times"]
    assert "no column" in show(examples, "galaxies")("#importance")[0].text


def test_users_text_stays_text_and_no_row_is_shown(server, show, browser, tmp_path):
    generator = random.Random(1)
    kinds = [generator.choice([HOSTILE, "plain"]) for _ in range(200)] + ["only one person"]
    labels = [kind if generator.random() < 0.9 else "plain" for kind in kinds[:-1]] + ["plain"]
    columns = {HOSTILE: kinds, "row": [generator.random() for _ in kinds], f"y{HOSTILE}": labels}
    file = write_csv(tmp_path / "rows.csv", **columns)
    server.cli("fit", "m", file, "--target", f"y{HOSTILE}")
    find = show(server, "m", file)
    assert find("#effects figcaption")[0].text == HOSTILE
    assert not find("script, img")
    assert "only one person" not in browser.page_source


def test_a_rare_class_fills_its_axis_and_months_are_in_order(server, show, tmp_path):
    generator = random.Random(0)
    names = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
    months = generator.choices(names, k=3000)
    y = ["fraud" if generator.random() < 0.025 * names.index(each) else "ok" for each in months]
    server.cli("fit", "m", write_csv(tmp_path / "rows.csv", month=months, y=y), "--target", "y")
    words = texts(show(server, "m")("#effects svg text"))
    assert [word for word in words if word in names] == names
    assert "probability of fraud" in words
    assert 0.1 <= max(float(word) for word in words if word[:1].isdigit()) <= 0.25


def test_the_rows_given_decide_the_verdict_and_their_sums_are_no_row(server, show, tmp_path):
    generator = random.Random(0)
    x = [generator.randrange(100) for _ in range(200)]
    y = [each + generator.randrange(10) for each in x]
    file = write_csv(tmp_path / "rows.csv", x=x, y=y)
    server.cli("fit", "m", file, "--target", "y")
    find = show(server, "m", file)
    assert find("#verdict") and not find("#verdict.alarm")
    picture = find("#rows svg")[1].get_attribute("outerHTML")
    summed = write_csv(tmp_path / "summed.csv", x=[*x, sum(x)], y=[*y, sum(y)])
    assert show(server, "m", summed)("#rows svg")[1].get_attribute("outerHTML") == picture
    changed = write_csv(tmp_path / "changed.csv", x=x, y=y[::-1])
    assert "does worse" in show(server, "m", changed)("h1 + .alarm")[0].text
