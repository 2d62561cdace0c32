"""The steward's page and its cards in the inbox, in Chromium."""

from playwright.sync_api import expect

from fakes.browser import button, open_as, press, visit
from fakes.crew import command
from fakes.provider import http_error
from fakes.site import aside


def test_its_request_is_in_words_a_decline_is_undone_and_its_result_is_a_link(
    steward, staff, site, page, repo, github
):
    github.adopt(repo)
    steward.allow(fix_pr="ask")
    id = aside(steward.add, "Fix the sum")
    aside(steward.tick)
    open_as(page, site.member, "/inbox")
    card = page.locator("[data-stop]")
    expect(card).to_contain_text("Its judgement: The sign is wrong.")
    assert "{" not in card.inner_text() and "Write a change" in card.inner_text()
    press(card, "Decline")
    visit(page, "Fix the sum")
    press(page.locator(f"#{id}"), "Undo")
    expect(button(page, "Undo")).to_have_count(0)
    aside(steward.tick)
    press(page, "Approve")
    expect(button(page, "Approve")).to_have_count(0)
    aside(steward.tick)
    expect(page.locator(f"#{id}")).to_contain_text("The red team: Survived")
    assert str(steward.home) not in page.locator("main").inner_text()
    visit(page, "Inbox")
    expect(card).to_contain_text("Only an admin can push it")
    [offer] = site.member.get("/api/approvals").json()
    for name in (offer["id"], offer["subject"]):
        refused = site.member.post(f"/api/approvals/{name}", json={"decision": "approve"})
        assert refused.status_code == 403
    visit(page, "See the change")
    expect(page.locator(".add code")).to_have_text("    return a + b")
    aside(command, "approve", offer["id"])
    visit(page, "Inbox")
    link = card.get_by_role("link", name="Open the pull request")
    expect(link).to_have_attribute("href", github.link(github.pulls[0]))


def test_a_fix_that_is_backing_off_can_be_retried_or_reverted(steward, staff, site, page, culprit):
    steward.configure(error_handling={"max_retries": 0})
    steward.allow(fix_pr="allow")
    staff.script(fixer=http_error(500))
    id = aside(steward.tick)["picked"]["id"]
    open_as(page, site.admin, "/steward")
    card = page.locator(f"#{id}")
    expect(card).to_contain_text("Backing off")
    expect(button(card, "Retry now")).to_be_visible()
    press(card, "Revert now")
    expect(card).to_have_count(0)
    [entry] = site.admin.get("/api/steward").json()["ladder"][0]["entries"]
    assert (entry["hold"], entry["item"]["action"]["undoes"]) == (None, culprit)
    site.admin.put("/api/steward/pause", json={"paused": True})
    assert "paused" in site.member.post("/api/steward/tick").json()["detail"]
