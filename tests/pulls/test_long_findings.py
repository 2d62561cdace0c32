from codejury.connectors.hosts import bitbucket_markdown
from codejury.connectors.hosts.base import Comment
from codejury.connectors.hosts.bitbucket_dc import BitbucketDataCenter
from codejury.connectors.hosts.markers import unmark
from codejury.domain.findings import Finding, Proof
from codejury.pulls.comments import thread_text
from codejury.pulls.state import ThreadState


def test_a_finding_that_is_cut_keeps_its_state_and_offers_no_half_of_a_fix():
    proof = Proof("proved", "assert x\n" * 880, "Failed.\n" * 250)
    for words, fits in (("a", True), ("&", False)):  # escaping makes the second five times as long
        text = {"body": words * 4000, "title": words * 300, "proof": proof}
        finding = Finding(id="F-1", path="a.py", line=1, replacement="x = 1\n" * 600, **text)
        sent = thread_text(finding, BitbucketDataCenter, "en", None, "suggestion")
        body = bitbucket_markdown.read(bitbucket_markdown.written(sent))
        assert ("```suggestion" in body) == fits
        assert unmark(Comment(id="1", author="jury", body=body), ThreadState).finding.id == "F-1"
