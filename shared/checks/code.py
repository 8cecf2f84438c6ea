"""The analyser's reading of the code, weighed against the probe."""

from collections.abc import Collection

from holdwater.shared.i18n import say
from holdwater.shared.session.events import Entry
from holdwater.shared.session.leak_evidence import weigh_code
from holdwater.shared.session.scope import unless
from holdwater.shared.session.spec import CheckSpec

INLINE = "inline:"


def _covers(entry: Entry, labels: Collection[str]) -> set[str] | None:
    about = set(entry.evidence.about)
    if not about:
        return None  # An empty folder was checked.
    # Pasted source gives way to files; the probe's coverage rule ties those to what really runs.
    return about | {label for label in labels if label.startswith(INLINE)} if entry.files else about


SPEC = CheckSpec(
    required=unless(kind=("track_record",)),
    supply=say("Call check_path on the strategy's code."),
    first_call="check_path",
    reconcile=lambda audit, judgements: weigh_code(judgements, audit.judgements("probe")),
    covers=_covers,
)
