"""The ways in which a value comes to read ahead. Each has a rule of the same id in `rules`."""

from enum import IntEnum, StrEnum, auto


class Hazard(StrEnum):
    NEGATIVE_SHIFT = "LA01"
    TWO_SIDED = "LA02"
    BACKFILL = "LA03"
    FORWARD_JOIN = "LA04"
    FIT = "LA05"
    SPLIT = "LA06"
    SAME_BAR = "LA07"
    SAME_BAR_LABEL = "LA08"
    STATISTIC = "LA09"
    OUTCOME_AS_INPUT = "LA10"
    SWEEP = "LA11"
    SLOW_BAR = "LA12"
    LATER_INDEX = "LA13"
    TUNING = "LA14"
    UNPUBLISHED = "LA15"
    SURVIVORS = "SB01"
    VENDOR = "DQ01"
    MIXED_PRICES = "DQ02"
    NO_COSTS = "CO01"
    UNFOLLOWED = "unfollowed"  # no rule: the value passed through something that was not understood

    @property
    def is_note(self) -> bool:
        """About the data or the costs, and no leak."""
        return self in (Hazard.VENDOR, Hazard.MIXED_PRICES, Hazard.NO_COSTS)


class Tag(StrEnum):
    """What sets a cause apart from others of its hazard."""

    WRAP = auto()  # only the first row is touched, by the last
    LEADING = auto()  # only the rows before the first value are filled
    NO_GAP = auto()  # training labels run on past the last training row
    LAST_ROW = auto()  # the sample's last row, which in live use is the present
    FINAL = auto()  # what a variant's bar loop ends with
    UNTIMED = auto()  # a statistic of something that may not run along time
    TOTAL = auto()  # a sum, which is as often across assets as along time
    OF_A_PERIOD = auto()  # taken in a loop over periods, which most often fills a table with one row for each
    PART_OF_A_DAY = auto()  # the last of the rows at some times of day, which need not be the day's last
    REVERSED = auto()  # on rows that were turned round, which puts them in order if they came newest first
    QUOTED = auto()  # a later price is only tested for being there
    HELD = auto()  # a statistic of positions that have been traded, which describes the finished run
    BY_PROFIT = auto()  # trained on the profit of a whole bar loop
    TRANSFORMER = auto()  # fitted without labels
    PRESENCE = auto()  # whether a name has data
    SURVIVES = auto()  # a name never left the universe
    TODAY = auto()  # today's list of names
    RELEASE = auto()  # an economic figure, keyed by its period
    FILING = auto()  # accounts, keyed by their period
    PERIOD_END = auto()  # keyed by a column such as end_date, which may be any date
    LOSSES = auto()  # a profit is edited by its own size
    LAG = auto()  # a lag that is not known. It counts only if the value would be early without it
    ELSEWHERE = auto()  # code that was not followed from here, but is reviewed where it is written
    ADDED = auto()  # unknown code may have added columns. It counts once a column of no known kind is taken


class Severity(StrEnum):
    """Worst first."""

    HIGH = auto()
    MEDIUM = auto()
    POSSIBLE = auto()
    INFO = auto()

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    @property
    def blocks(self) -> bool:
        """Keeps the check from passing."""
        return self in (Severity.HIGH, Severity.MEDIUM)


class Weight(IntEnum):
    """How likely something that was not proven is to be a leak."""

    SLIGHT = 1
    FAIR = 2
    STRONG = 3
    SURE = 4  # enough for a finding
