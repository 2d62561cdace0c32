"""Scope chat, the board and the inbox, in Chromium."""

import signal

from playwright.sync_api import expect

from fakes.browser import button, open_as, press, visit
from fakes.crew import FIX, REQUEST, SCOPE, command, deliver, edits
from fakes.provider import hang
from fakes.site import aside
from fakes.workers import until
from support import spawn


def test_no_edit_to_a_ticket_is_lost(site, page, crew):
    scoped = aside(command, "scope", REQUEST).json
    address = f"/api/tickets/{scoped['tickets'][0]['key']}"
    open_as(page, site.member, f"/chat/{scoped['run']}")
    page.get_by_text("Edit or drop").click()
    title, ticket = page.get_by_label("Title"), page.locator(".ticket")
    title.fill("Mine")
    press(page, "Approve and build")
    expect(page.get_by_role("alert")).to_contain_text("has edits that are not saved")
    site.admin.patch(address, json={"description": "Their description."})
    press(page, "Save ticket")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(ticket.locator("h3")).to_have_text("Mine")
    expect(ticket.locator("div.prose")).to_have_text("Their description.")

    title.fill("Mine again")
    site.admin.patch(address, json={"title": "Theirs"})
    page.agrees = False
    press(page, "Save ticket")
    expect(ticket.get_by_role("alert")).to_contain_text("Theirs")
    expect(ticket.locator("h3")).to_have_text("Theirs")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert "Theirs" in page.asked[-1] and title.input_value() == "Mine again"
    page.agrees = True
    press(page, "Save ticket")
    expect(ticket.locator("h3")).to_have_text("Mine again")
    expect(page.locator("[aria-busy]")).to_have_count(0)

    title.fill("Too late")
    site.admin.post(f"/api/approvals/{scoped['run']}", json={"decision": "approve"})
    until(lambda: site.admin.post(f"/api/deliveries/{scoped['run']}/build").is_success)
    expect(page.locator(".unsent")).to_contain_text("Too late")


def test_slow_answers_neither_undo_a_save_nor_lose_what_is_typed_meanwhile(site, page, crew):
    scoped = aside(command, "scope", REQUEST).json
    page.clock.install()
    open_as(page, site.member, f"/chat/{scoped['run']}")
    page.get_by_text("Edit or drop").click()
    title, description, held = page.get_by_label("Title"), page.get_by_label("Description"), []

    def hold_next(address):
        page.route(address, lambda route: held.append((route, route.fetch())), times=1)

    def wait_until_held():
        until(lambda: held or page.clock.run_for(1000))
        route, answer = held.pop()
        return lambda: route.fulfill(response=answer)

    hold_next(page.url)
    answer_stale_poll = wait_until_held()
    title.fill("Mine")
    press(page, "Save ticket")
    expect(page.locator(".ticket h3")).to_have_text("Mine")
    site.admin.patch(f"/api/tickets/{scoped['tickets'][0]['key']}", json={"description": "Theirs."})
    hold_next(page.url)
    answer_stale_poll()
    answer_poll = wait_until_held()
    assert title.input_value() == "Mine"

    title.select_text()
    answer_poll()
    expect(description).to_have_value("Theirs.")
    page.keyboard.type("Ours")
    hold_next("**/api/tickets/*")
    press(page, "Save ticket")
    answer_save = wait_until_held()
    description.fill("Typed meanwhile.")
    answer_save()
    expect(page.locator(".ticket h3")).to_have_text("Ours")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert description.input_value() == "Typed meanwhile."


def test_a_delivery_that_gives_up_shows_the_failing_stage_and_its_output(site, page, tested):
    tested.script(dev=edits({"path": "calc.py", "old": "a * 2", "new": "a * 3"}))
    run = aside(deliver, DEV_RUN_TESTS="false", MAX_REVISION_ROUNDS="0").json["run"]
    for path in ("chat", "runs"):
        open_as(page, site.viewer, f"/{path}/{run}")
        expect(page.locator(".stages .bad")).to_have_text("Tests and checks")
        expect(page.locator("#unresolved")).to_contain_text("assert 6 == 4")
        expect(page.locator("main")).not_to_contain_text("codejury revise")


def test_a_delivery_whose_process_was_killed_says_that_it_was_resumed(site, page, crew):
    crew.script(dev=[hang(), edits(FIX)])
    with spawn("deliver", REQUEST, "--yes") as process:
        until(lambda: crew.to("dev"))
        process.send_signal(signal.SIGKILL)
    open_as(page, site.member, "/runs")
    page.locator("a.entry").click()
    site.work()
    press(page, "Resume")
    visit(page, "Open the chat")
    expect(page.locator("main")).to_contain_text("The pull request that it would open")
    expect(page.locator("main")).to_contain_text("Interrupted, resumed")
    expect(button(page, "Push and open it")).to_have_count(0)  # it has no origin


def test_what_was_cancelled_declined_or_refused_is_taken_up_again_and_ends_in_its_lane(
    site, page, crew, repo, github
):
    github.adopt(repo)
    wanted = {"repository": site.add(repo.root), "text": REQUEST}
    run = site.admin.post("/api/deliveries", json=wanted).json()["run"]
    open_as(page, site.admin, f"/chat/{run}")
    press(page, "Cancel")
    press(page, "Take it up again")
    site.work()
    press(page, "Decline")
    expect(page.locator(".banner", has_text="Declined by @admin")).to_be_visible()
    visit(page, "Log")
    press(page, "Resume")
    visit(page, "Open the chat")
    press(page, "Approve and build")
    expect(button(page, "Push and open it")).to_be_visible()
    assert len(crew.to("pm")) == 1

    def lane():
        return site.admin.get("/api/tickets").json()[0]["lane"]

    assert lane() == "dry_run"
    hook = github.bare / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    press(page, "Push and open it")
    expect(page.locator("main")).to_contain_text("could not be pushed")
    hook.unlink()
    press(page, "Push and open it")
    expect(page.get_by_role("link", name="See it on the host")).to_be_visible()
    assert lane() == "pr"

    def lane_afresh():
        site.context.db.execute("DELETE FROM tallies")
        return lane()

    github.pulls[0].state = "closed"
    until(lambda: lane_afresh() == "backlog")
    github.git("update-ref", "refs/heads/main", f"refs/heads/agent/scope-{run}")
    until(lambda: lane_afresh() == "done")
    visit(page, "Board")
    expect(page.locator(".lane", has_text="Done")).to_contain_text(SCOPE["tickets"][0]["title"])
