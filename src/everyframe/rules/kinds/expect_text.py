from everyframe.core.model import about
from everyframe.core.values import Seconds
from everyframe.rules.base import Recording, Verdict
from everyframe.rules.deadlines import in_time
from everyframe.rules.text_rule import TextRule
from everyframe.rules.wanted import Wanted, quoted


class ExpectText(TextRule):
    """The text must appear, for at least one frame."""

    title = "Must show"
    text: Wanted = about("What must be on screen.")
    by_s: Seconds | None = about("It must appear by this time.", default=None)

    @property
    def expects(self) -> bool:
        return True

    def check(self, recording: Recording) -> Verdict:
        if shown := self.appearances(recording, self.text):
            return in_time(self, recording, quoted(self.text), shown[0].span, shown[0].box, self.by_s)
        return self.never_appears(recording, self.text, self.by_s)
