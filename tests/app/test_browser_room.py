import csv
import re
from urllib.parse import urljoin

from playwright.sync_api import expect

from ccl.hosting import rooms


def press(page, key):
    page.locator(f".st-key-{key} button").first.click()


def rows(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_a_lecturer_and_two_phones_go_through_a_guess_and_a_contest_with_a_restart(serve, browse):
    address = serve()
    lecturer = browse(f"{address}/room?network=127.0.0.1")
    expect(lecturer.get_by_role("combobox")).to_have_value(re.compile("Only this computer"))
    press(lecturer, "open")
    link = lecturer.locator(".join .link").inner_text()
    phones = []
    for seat in (1, 2):
        phones.append(browse(link, phone=True))
        expect(phones[-1].locator("#seat")).to_have_text(f"Player {seat}")
    expect(lecturer.get_by_text("2 phones here")).to_be_visible()
    for path in ("/", "/runs", "/_stcore/health"):  # the phones' listener has none of the app
        assert phones[0].request.get(urljoin(link, path)).status == 404

    lecturer.goto(f"{address}/course?lesson=forgetting&step=3")
    phones[0].locator("#options button").first.tap()
    expect(lecturer.get_by_text("1 guess")).to_be_visible()

    serve.crash()
    expect(phones[0].locator("#trouble")).to_be_visible()
    serve.start()
    phones[0].reload()
    expect(phones[0].locator("#said")).to_have_text("You said: Next to nothing.")
    expect(phones[0].locator("#options")).to_be_hidden()
    phones[1].locator("#options button").nth(1).tap()
    expect(lecturer.get_by_text("2 guesses")).to_be_visible()  # nobody has touched the lecturer's page
    expect(phones[1].locator(".runner").first).to_contain_text("SGD")

    press(lecturer, "close-question")
    for page in (lecturer, phones[1]):
        expect(page.locator(".spread b")).to_have_text(["1", "1", "0"])
        expect(page.locator(".spread .right")).to_have_count(0)
    press(lecturer, "reveal-question")
    lecturer.get_by_role("slider", name="Time").fill("50")
    for page in (lecturer, phones[1]):
        expect(page.locator(".spread .right")).to_contain_text("Next to nothing")
    expect(phones[1].locator(".runner .score").first).to_have_text(
        lecturer.locator(".runner .score").first.inner_text()
    )
    assert phones[1].evaluate("document.documentElement.scrollWidth") <= 390

    lecturer.goto(f"{address}/room?view=contest&budget=2")
    press(lecturer, "begin")
    press(lecturer, "enter")
    for phone, method in zip(phones, ("sgd", "er"), strict=True):
        phone.get_by_label("Method").select_option(method)
        phone.locator("[name=compute]").fill("1")
        phone.locator("#enter").tap()
    expect(lecturer.get_by_text("3 players ranked")).to_be_visible()
    expect(phones[1].locator("#tries")).to_contain_text("on validation, place 2 of 3")
    phones[1].evaluate("document.getElementById('entry').compute.max = 9")  # the server then has a reason to refuse
    phones[1].locator("[name=compute]").fill("9")
    phones[1].locator("#enter").tap()
    expect(phones[1].locator("#refusal")).to_contain_text("You may spend")
    assert "Test" not in lecturer.locator("table").inner_text() and "on test" not in phones[1].inner_text("body")
    lecturer.get_by_role("button", name="Reveal the test scores").click()
    press(lecturer, "reveal")
    expect(lecturer.get_by_text("The lecturer won on validation")).to_be_visible()
    entry = next(entry for entry in rooms.find(link[-6:]).record.contests[0].entries if entry.seat == 2)
    expect(phones[1].locator("#tries")).to_contain_text(f"{entry.test:.1f}% on test")
    expect(phones[1].locator("#refusal")).to_be_hidden()

    lecturer.get_by_role("radio", name="Guesses").click()
    assert [(row["player"], row["right"]) for row in rows(lecturer, "Guesses as CSV")] == [("1", "1"), ("2", "0")]
    assert len(rows(lecturer, "Contests as CSV")) == 3
