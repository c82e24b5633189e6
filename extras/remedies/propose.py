"""Context edits made by machine: a masked LM changes one word, and a judge keeps a change that flips the label."""

import math
import re

import torch

from data.cli import InputError, progress_bar
from data.predictions import Scorer, log_softmax
from data.tasks import Row, Task
from model.device import choose_device
from model.packing import Input
from model.tokenizer import Tokenizer
from running.hub import locate_masked_lm
from running.predictor import load_scorer
from running.saved import Saved
from running.weights import load_model

_WORD = re.compile(r"(?<![\w'’])[^\W\d_]{2,}(?![\w'’])")
_FUNCTION_WORDS = set(
    "an and are as at be been by for from has have in is it its of on or that the there to was were with".split()
)
_MOST_PLACES = 20  # in one context
_REACH = 60  # the tokens on each side of the mask that the masked LM sees
_FITTING = 100  # a word fits a place if it is among so many of the likeliest there
_CANDIDATES = 20  # for each row, that the judge sees
_SURE = 0.9  # the judge's probability of the wanted label


def _content_words(text: str) -> list[re.Match[str]]:
    return [word for word in _WORD.finditer(text) if word[0].lower() not in _FUNCTION_WORDS]


@torch.no_grad()
def candidates(model: torch.nn.Module, tokenizer: Tokenizer, context: str, target: str) -> list[str]:
    """The context with one word changed, to one that the masked LM finds likely there. The most promising come first.

    Those bring in a word of the target, or take one out, since the label is likeliest to hang on such a word.
    """
    in_target = {word[0].lower() for word in _content_words(target)}
    places = sorted(_content_words(context), key=lambda place: place[0].lower() not in in_target)
    lacking = in_target - {place[0].lower() for place in places}
    ranked = []
    for place in places[:_MOST_PLACES]:
        left, old, right = context[: place.start()], place[0], context[place.end() :]
        before = (tokenizer.bos, *tokenizer.encode(left.rstrip())[-_REACH:])
        after = (*tokenizer.encode_joined(right)[:_REACH], tokenizer.eos)
        logits = model([Input((*before, tokenizer.mask, *after), (len(before),))])[0]
        for rank, token in enumerate(logits.topk(_FITTING).indices.tolist(), 1):
            word = tokenizer.decode([token]).strip()
            is_whole = word.isalpha() and tokenizer.encode(" " + word if left else word) == (token,)
            if is_whole and _content_words(word) and word.lower() != old.lower():
                turn = rank if old.lower() in in_target else 3 * rank  # other words' turns come more seldom
                ranked.append((word.lower() not in lacking, turn, left + word + right))
    return list(dict.fromkeys(text for *_, text in sorted(ranked)))[:_CANDIDATES]


def _first_that_turns(judge: Scorer, wanted: int, edits: list[Row]) -> Row | None:
    for start in range(0, len(edits), 5):  # a few at a time, since the first that will do ends the search
        some = edits[start : start + 5]
        for edit, log_probs in zip(some, log_softmax(judge(some)), strict=True):
            if log_probs[wanted] > math.log(_SURE):
                return edit
    return None


def propose(
    picks: list[tuple[Row, str]], task: Task, field: str, judge: Saved, proposer: str, device: str, precision: str
) -> list[str]:
    """For each (example, label to aim for), a new text for `field`. It is empty if no edit is good."""
    lacking = {label for row, new in picks for label in (row["label"], new)} - set(judge.labels)
    if lacking:
        cause = f"{judge.source.name} has no label {min(lacking)!r}, only {', '.join(judge.labels)}"
        raise InputError(f"{cause}; give --propose a model of this task, or see --prediction-map")
    if judge.settings["input"] == "partial" or judge.task.multiple_choice:
        raise InputError(f"{judge.source.name} can't judge a context; give --propose a full-input classifier")
    source = locate_masked_lm(proposer)
    scorer = load_scorer(judge, task, device, precision)
    tokenizer = source.tokenizer(task)
    model = load_model(source).to(choose_device(device, precision).torch_device)

    # If the judge does not give the old label to begin with, it would keep edits that change nothing.
    old_answers = scorer([row for row, _ in picks]).argmax(1)
    texts = []
    for (row, new), old_answer in zip(progress_bar(picks, "proposing", len(picks), "row"), old_answers, strict=True):
        edit = None
        if judge.labels[old_answer] == row["label"]:
            contexts = candidates(model, tokenizer, row[field], " ".join(row[name] for name in task.target))
            edit = _first_that_turns(scorer, judge.labels.index(new), [row.replaced({field: x}) for x in contexts])
        texts.append(edit[field] if edit else "")
    return texts
