"""pick --propose, with the tiny masked LM, and n-grams as a judge whose rule is known."""

import csv
import random

import pytest
from conftest import jsonl, ok, put, refused, tables
from smoke import PEOPLE

from extras.remedies.propose import candidates
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model


@pytest.fixture(autouse=True)
def any_word_fits(tiny, monkeypatch):
    """The tiny model's order of the words is random."""
    monkeypatch.setattr("extras.remedies.propose._FITTING", locate(str(tiny / "mlm")).config["vocab_size"])


def pair(n, who, label):
    return {"id": str(n), "premise": f"The {who} waited.", "hypothesis": "The pilot waited.", "label": label}


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """It says yes if the premise has the pilot, no if it has another person, and never says maybe of such a pair."""
    folder, rng = tmp_path_factory.mktemp("judge"), random.Random(0)
    rows = [pair(n, "pilot", "yes") if n % 2 else pair(n, rng.choice(PEOPLE[2:]), "no") for n in range(600)]
    rows += [{"id": f"m{n}", "premise": "Who knows", "hypothesis": "Not I", "label": "maybe"} for n in range(20)]
    flags = ["--train", put(folder / "train.jsonl", rows), "--context", "premise", "--target", "hypothesis"]
    ok("train_head.py", *flags, "--model", "ngrams", "--epochs", 20, "--out", folder / "run")
    ok("train_head.py", *flags, "--model", "ngrams", "--input", "partial", "--out", folder / "partial")
    return folder / "run"


def edited(n, who, old, new):
    return pair(f"e{n}", "somebody", new) | {"original": {"id": f"o{n}", "premise": f"The {who} waited.", "label": old}}


def test_a_candidate_differs_in_one_word_and_the_targets_words_come_first(tiny):
    model, tokenizer = load_model(locate(str(tiny / "mlm"))), Tokenizer(tiny / "mlm/tokenizer.json")
    context = "The nurse didn't thank the singer, {x}."
    found = candidates(model, tokenizer, context, "The nurse waited.")
    assert len(found) == len(set(found)) == 20 and ["waited" in x for x in found[:4]] == [True] * 3 + [False]
    assert all(sum(a != b for a, b in zip(x.split(), context.split(), strict=True)) == 1 for x in found)
    assert all(" didn't " in x for x in found)


def test_the_judge_keeps_only_edits_from_the_old_label_to_the_wanted_one(judge, tiny, tmp_path):
    rows = [
        edited(0, "nurse", "no", "yes"),
        edited(1, "pilot", "yes", "no"),
        edited(2, "pilot", "yes", "maybe"),  # no edit gives that
        edited(3, "nurse", "yes", "no"),  # the judge says no already
    ]
    sheet, data = tmp_path / "sheet.csv", put(tmp_path / "edits.jsonl", rows)
    flags = ["--data", data, "--propose", judge, "--proposer", tiny / "mlm", "--out", sheet]
    (counts,) = tables("probe_partial.py", tmp_path, "pick", *flags)
    assert [(x["n"], x["proposed"]) for x in counts] == [(1, 1), (1, 0), (2, 1)]
    with sheet.open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert [line["provenance"] for line in lines] == ["model-written and model-labelled"] * 2 + [""] * 2
    assert lines[0]["edited_premise"] == "The pilot waited." and "pilot" not in lines[1]["edited_premise"]
    assert {line["hypothesis"] for line in lines} == {"The pilot waited."}

    ok("predict.py", "--model", judge, "--data", sheet, "--out", tmp_path / "p.jsonl")
    assert [(x["original"]["prediction"], x["prediction"]) for x in jsonl(tmp_path / "p.jsonl")] == [
        ("no", "yes"),
        ("yes", "no"),
    ]
    assert tables("probe_partial.py", tmp_path, "edits", "--predictions", tmp_path / "p.jsonl")[0][-1]["n"] == 2


def test_a_bad_judge_or_proposer_is_refused_before_any_weights_load(judge, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("running.weights._read_weights", None)
    data = put(tmp_path / "edits.jsonl", [edited(0, "nurse", "no", "yes")])
    pick = ["probe_partial.py", "pick", "--data", data, "--out", tmp_path / "sheet.csv", "--proposer", tiny / "mlm"]
    assert "has no label 'no'" in refused(*pick, "--propose", tiny / "classifier")
    assert "full-input classifier" in refused(*pick, "--propose", judge.with_name("partial"))
    assert "no MLM head" in refused(*pick, "--propose", judge, "--proposer", tiny / "classifier")
    put(data, [pair(0, "nurse", "no")])
    assert "give --partial" in refused(*pick, "--propose", judge) and not (tmp_path / "sheet.csv").exists()
