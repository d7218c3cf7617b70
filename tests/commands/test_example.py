"""The checkout example, which is a real browser's recording."""

from pathlib import Path

import everyframe

EXAMPLE = Path(__file__).parents[2] / "examples" / "checkout"


def test_the_gate_catches_the_error_that_sampling_misses(cli):
    video, rules = EXAMPLE / "checkout.webm", EXAMPLE / "rules.yaml"
    answer = cli("ci", video, "--rules", rules, "--md", "summary.md")
    assert answer.exit == 1
    assert [rule["pass"] for rule in answer.json["rules"]] == [True, False, True, True]
    (error,) = answer.json["findings"]
    assert "Payment failed: card declined" in error["message"]
    assert (error["start_s"], error["end_s"]) == (6.16, 6.24)
    assert "card declined" in Path("summary.md").read_text("utf-8")
    assert everyframe.ci(video, rules=rules, step=0.5).passed
