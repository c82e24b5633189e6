"""Multiple choice with any number of choices, however the file gives them."""

import random

import pytest
import torch
from conftest import jsonl, ok, put, tables

from data.cli import InputError
from data.reader import read_examples
from data.tasks import CUSTOM, with_fields
from model.head import make_head
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model

LISTED = with_fields(CUSTOM, ["q"], choices=["options"])
OPTIONS = [["red", "green", "blue"], ["cat", "dog"], ["one", "two", "three", "four"]]


def questions(seed, n=60, most=4):
    """The right choice ends in "today"."""
    rng, rows = random.Random(seed), []
    for k in range(n):
        options = [f"the {rng.choice(['baker', 'pilot', 'nurse'])} left" for _ in range(rng.randint(2, most))]
        right = rng.randrange(len(options))
        options[right] += " today"
        rows.append({"q": f"question {k}", "options": options, "label": right})
    return rows


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 3], [1, 2, 4], ["A", "b", "D"], ["choice1", "choice2", "choice4"], ["Red", "dog", "four"], ["A", 2.0, 4]],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_every_way_to_give_the_label(tmp_path, labels, as_text):
    rows = [{"q": "?", "options": str(o) if as_text else o, "label": x} for o, x in zip(OPTIONS, labels, strict=True)]
    read = read_examples(put(tmp_path / "d.jsonl", rows), LISTED)
    assert [row[row["label"]] for row in read] == ["red", "dog", "four"]


@pytest.mark.parametrize(
    ("options", "label", "cause"),
    [
        (["a1", "a2", "a3"], 1, "from 0 or from 1"),
        (["a1", "a2"], "c", "none of the row's 2 choices"),
        (["a1", "a2", ""], "C", "the right choice, choice3, is empty"),
        (["a1"], 0, "fewer than two"),
        ("a1 or a2", 0, "not a list"),
    ],
)
def test_what_would_be_a_guess_is_refused(tmp_path, options, label, cause):
    rows = [{"q": "?", "options": options, "label": label}, {"q": "?", "options": ["x", "y"]}]
    with pytest.raises(InputError, match=f"d.jsonl:1: .*{cause}"):
        read_examples(put(tmp_path / "d.jsonl", rows), LISTED)


@pytest.mark.parametrize("kind", ["ngrams", "head"])
def test_a_model_learns_and_then_takes_more_choices_than_it_met(tiny, tmp_path, kind):
    model = ["ngrams"] if kind == "ngrams" else [tiny / "mlm", "--steps", 60, "--lr", 3e-3, "--device", "cpu"]
    train, test = put(tmp_path / "t.jsonl", questions(0)), put(tmp_path / "e.jsonl", questions(1, most=6))
    ok(
        "train_head.py",
        "--train",
        train,
        "--context",
        "q",
        "--choices",
        "options",
        "--model",
        *model,
        "--out",
        tmp_path / "run",
    )
    scores = tables("predict.py", tmp_path, "--model", tmp_path / "run", "--data", test, "--out", tmp_path / "p")
    assert scores[0][0]["accuracy"] > 90
    assert all(
        int(line["prediction"][-1]) <= len(row["options"])
        for line, row in zip(jsonl(tmp_path / "p"), jsonl(test), strict=True)
    )


def test_a_choice_that_a_row_lacks_takes_no_probability(tiny, tmp_path):
    rows = [{"q": "?", "A": "the baker", "B": "the pilot", "C": "", "label": "B"}]
    losses, model = [], load_model(locate(str(tiny / "mlm")), ["score"])
    for fields in ("AB", "ABC"):
        task = with_fields(CUSTOM, ["q"], choices=list(fields))
        method = make_head(Tokenizer(tiny / "mlm/tokenizer.json"), task)
        (row,) = read_examples(put(tmp_path / "d.jsonl", rows), task)
        losses.append(method.loss(model, [method.encode(row)]))
    torch.testing.assert_close(*losses)
