import csv
import shutil
from urllib.parse import urlsplit

import pytest
from app_helpers import MARKUP, Reviewer, app, until, write_queue
from helpers import noise, write_csv
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Open the app as a named reviewer. No page may fail, or ask any other address for anything."""
    faults, contexts = [], []

    def visit(url, name):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        page.goto(url)
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def url(compact, tmp_path):
    with app(compact, tmp_path / "memory") as url:
        yield url


def add_forty(url, folder):
    ann = Reviewer(url, "Ann")
    ann.add_queue(write_csv(folder / "forty.csv", [{"text": noise(n)} for n in range(40)]))
    return ann


def chosen(page):
    expect(page.locator(".review:not([data-row=''])")).to_be_visible()
    return int(page.locator(".review").get_attribute("data-row"))


def press(page, key):
    row = chosen(page)
    page.keyboard.press(key)
    return row


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download(page):
    with page.expect_download() as started:
        click(page, "Export CSV")
    with started.value.path().open(encoding="utf-8-sig") as file:
        return {int(row["row"]): row["verdict"] for row in csv.DictReader(file) if row["verdict"]}


def test_a_desks_day(visit, url, tmp_path):
    table, pictures = write_queue(tmp_path)
    page = visit(url, "Ann")
    page.get_by_label("A table of").set_input_files(table)
    page.get_by_label("Its pictures, if").set_input_files(pictures)
    expect(page.get_by_label("Its pictures' file names")).to_have_value("picture")
    click(page, "Rank for review")
    expect(page.locator("#left")).to_have_text("6 of 6 posts left, in 4 groups")
    page.get_by_role("button").filter(has_text=MARKUP).first.click()
    expect(page.locator("#review .picture img")).to_be_visible()
    click(page, "Mark all 2 fake")
    expect(page.locator("#status")).to_have_text("Saved: 2 posts marked fake.")
    expect(page.locator("#left")).to_have_text("3 of 6 posts left, in 3 groups")
    assert download(page) == dict.fromkeys([2, 4, 5], "fake") and not page.locator("#bold").count()
    press(page, "u")
    expect(page.locator("#left")).to_have_text("6 of 6 posts left, in 4 groups")
    assert download(page) == {}

    page.locator(".line[data-row='3']").click()
    press(page, "r")
    page.get_by_role("link", name="Verdicts").click()
    click(page, "Edit")
    page.get_by_label("Note").last.fill("harmless")
    click(page, "Save")
    expect(page.locator("#verdicts")).to_contain_text("Note: harmless")
    click(page, "Remove")
    expect(page.locator("#verdicts")).to_contain_text("has 0 verdicts")
    page.locator("#steps").get_by_role("button", name="Undo").first.click()
    expect(page.locator("#verdicts")).to_contain_text("Note: harmless")
    page.get_by_role("link", name="Learning").click()
    expect(page.get_by_role("button", name="Learn from the marks")).to_be_disabled()


def test_marks_and_place_outlast_a_lost_network_a_reload_a_restart_and_a_new_ranking(visit, compact, tmp_path):
    def assert_all_is_there(page):
        expect(page.locator("#left")).to_have_text("14 of 40 posts left, in 14 groups")
        assert chosen(page) == place and download(page) == marked

    with app(compact, tmp_path / "memory") as url:
        add_forty(url, tmp_path)
        page = visit(url, "Ann")
        marked = {press(page, "f"): "fake" for _ in range(24)}
        page.wait_for_timeout(300)
        page.context.set_offline(True)
        marked |= {press(page, "r"): "real" for _ in range(2)}
        expect(page.locator("#status")).to_contain_text("Not saved yet")
        place = chosen(page)
        page.route("**/marks", lambda route: route.abort())
        page.context.set_offline(False)
        page.reload()
        page.unroute("**/marks")
        assert_all_is_there(page)
        press(page, "j")
        press(page, "k")
    with app(compact, tmp_path / "memory", port=urlsplit(url).port):
        page = visit(url, "Ann")  # In another browser.
        assert_all_is_there(page)
        click(page, "Rank again")
        expect(page.locator("#status")).to_contain_text("Ranking again")
        assert_all_is_there(page)


def test_a_click_during_a_save_counts_and_a_note_stays_with_its_row(visit, url, tmp_path):
    ann, page, held = add_forty(url, tmp_path), visit(url, "Ann"), []
    page.get_by_label("Order").select_option("safest")
    order = page.locator(".review > .list .line").evaluate_all("lines => lines.map(line => Number(line.dataset.row))")
    page.route("**/marks", lambda route: held.append(route), times=1)
    assert press(page, "f") == order[0] and chosen(page) == order[1]
    page.get_by_label("Note").fill("for the second")
    page.locator(f".line[data-row='{order[9]}']").click()
    assert press(page, "r") == order[9]
    held[0].continue_()
    page.locator(f".line[data-row='{order[1]}']").click()
    expect(page.get_by_label("Note")).to_have_value("for the second")
    assert download(page) == {order[0]: "fake", order[9]: "real"} and not any(one["note"] for one in ann.verdicts())
    assert page.locator(".review > .list .line").nth(9).get_attribute("data-row") == str(order[9])


def test_the_second_reviewer_sees_the_first_ones_verdict_and_is_asked(visit, url, tmp_path):
    ann, page = add_forty(url, tmp_path), visit(url, "Ben")
    row = chosen(page)
    ann.mark([row], "fake", note="a montage")
    for answer, verdict in {"Keep theirs": ("fake", "a montage"), "Replace with mine": ("real", None)}.items():
        page.locator(f".line[data-row='{row}']").click()
        expect(page.locator("#review .own")).to_contain_text("a montage")
        press(page, "r")
        expect(page.get_by_role("dialog")).to_contain_text("a montage")
        click(page, answer)
        until(lambda verdict=verdict: [(one["label"], one["note"]) for one in ann.verdicts()] == [verdict])


def test_a_new_post_takes_nothing_from_the_last(visit, url, tmp_path):
    page, (_, pictures) = visit(f"{url}", "Ann"), write_queue(tmp_path)
    page.get_by_role("link", name="One post").click()
    expect(page.get_by_role("button", name="Mark fake")).to_have_count(0)
    page.get_by_label("Post", exact=True).fill(MARKUP)
    page.get_by_label("Pictures", exact=True).set_input_files(pictures)
    click(page, "Check")
    page.get_by_label("Note").fill("of the first")
    page.get_by_label("Post", exact=True).fill(noise(1))
    expect(page.get_by_role("button", name="Mark fake")).to_have_count(0)
    click(page, "Check")
    click(page, "Mark fake")
    expect(page.locator("#result .advice.fake")).to_contain_text("Marked fake")
    assert [(one["text"], one["pictures"], one["note"]) for one in Reviewer(url, "Ann").verdicts()] == [
        (noise(1), 0, None)
    ]
    page.get_by_label("Pictures", exact=True).set_input_files(tmp_path / "posts.csv")
    click(page, "Check")
    expect(page.locator("#result")).to_contain_text("not a picture")
    expect(page.locator("#result .advice")).to_have_count(1)


def test_keeping_anothers_verdict_still_marks_the_rest_of_a_group(visit, url, tmp_path):
    ann = Reviewer(url, "Ann")
    ann.add_queue(write_csv(tmp_path / "a.csv", [{"text": f"{noise(1)} {n}"} for n in range(3)]))
    page = visit(url, "Ben")
    row = chosen(page)
    ann.mark([row], "real")
    press(page, "Shift+F")
    click(page, "Keep theirs")
    assert download(page) == dict.fromkeys([1, 2, 3], "fake") | {row: "real"}
