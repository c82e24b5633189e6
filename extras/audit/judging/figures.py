"""What is measured of a model. The other files here compute these figures, and verdict.py alone judges them.

All are percentages, or differences of percentages.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from extras.audit.cues import Cue
from extras.audit.evidence import Estimate


@dataclass(frozen=True)
class Errors:
    """On the rows where a cue points to a wrong answer."""

    misled: int = 0  # their number
    followed: float = 0.0  # how often the model gives the cue's answer there
    comparable: float = 0.0  # how often it gives that answer on comparable rows without the cue
    expected: float = 0.0  # the same, plus what label noise explains
    p: float = 1.0  # the chance that an innocent model follows the cue at least this often
    excess_at_most: float = 100.0  # the top of the interval of `followed` minus `comparable`
    goes_against: bool = False  # whether it is seen to resist the cue, and not merely to guess


@dataclass(frozen=True)
class Picks:
    """On the questions where some choices are of one kind, such as the longest, and some are not."""

    rows: int
    picked: float
    right: float
    over_right: Estimate
    over_chance: Estimate


@dataclass(frozen=True)
class Effect:
    """Of inserting a cue."""

    without: float  # how many of the rows get the cue's answer with a neutral word
    flipped: Estimate  # and how many more with the cue
    over_unchanged: float  # how many more than with no word at all
    t: float  # Student's, for how far it stands out among the neutral words
    neutral_words: int
    example: tuple[int, int]  # two trials of one row, unchanged and with the cue, whose answers differ most


@dataclass(frozen=True)
class CueFigures:
    cue: Cue
    can_flag: bool  # false for a word of a single text, which may be the task itself
    rows: int  # that have it
    share_of_rows: float
    errors: Errors
    picks: Picks | None
    effect: Effect | None
    gain: Estimate | None  # for a cue that is never wrong: the margin over chance with it, minus that without


@dataclass(frozen=True)
class ReweightedAccuracy:
    """The accuracy with the shortcut made useless."""

    of_answered: Estimate | None = None
    of_all_rows: Estimate | None = None  # an unanswered row counts as wrong
    margin_lost: Estimate | None = None  # a share of the margin over chance; none unless that margin is significant
    lost_to_noise: float = 0.0  # what a model that is always right would lose to label noise


@dataclass(frozen=True)
class OtherContext:
    """With another row's context."""

    of_all_rows: Estimate
    margin: Estimate  # over the chance level of those very answers
    fall: Estimate  # in accuracy
    changed: Estimate  # the predictions that change, beyond those that do when a row is merely asked again
    knows_noise: bool  # whether rows were asked again


@dataclass(frozen=True)
class ModelFigures:
    answered: float  # of the test rows
    trials_answered: float  # of the rows with an inserted word
    accuracy: Estimate  # of the answered rows
    accuracy_of_all_rows: Estimate
    chance: float
    reweighted: ReweightedAccuracy
    other_context: OtherContext | None
    follows_cues: Estimate | None  # `followed` minus `comparable`, over the misleading rows of all tested words
    cues: Sequence[CueFigures]

    @property
    def margin(self) -> float:
        return self.accuracy.value - self.chance


@dataclass(frozen=True)
class DataFigures:
    """What a model's verdict needs to know of the data."""

    verdict: str
    is_one_text: bool
    training_rows: int
    leak_at_most: float  # the top of the interval of the shortcut baseline's margin over chance
