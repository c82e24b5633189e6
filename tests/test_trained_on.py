"""A model is never scored on its own training rows in silence."""

import json

import pytest
from conftest import jsonl, ok, put, refused

from audit import audit

pytestmark = pytest.mark.usefixtures("no_figures")
FIELDS = ["--context", "premise", "--target", "hypothesis"]


@pytest.fixture
def run(corpora, tmp_path):
    """N-grams on 100 rows and 5 more. The test file has 15 of those under other ids and names, and 60 new ones."""
    rows = jsonl(corpora / "snli/train.jsonl")
    train, more = put(tmp_path / "train.jsonl", rows[:100]), put(tmp_path / "more.jsonl", rows[100:105])
    test = [row | {"id": f"x{n}", "premise": row["premise"] + " "} for n, row in enumerate(rows[90:165])]
    flags = ["--train", train, "--add", more, "--eval", put(tmp_path / "d/test.jsonl", test)]
    said = ok("train_head.py", "--model", "ngrams", *FIELDS, *flags, "--out", tmp_path / "run")
    assert "was trained on 15 of the rows of d-test" in said
    return tmp_path / "run"


def scored(run):
    found = audit(run.parent / "d/test.jsonl", run.parent / "d/test.jsonl", "premise", "hypothesis", model=run)
    return len(found.plan.places), " ".join(found.warnings)


def test_a_run_knows_its_rows_without_their_file(run, tmp_path):
    (tmp_path / "train.jsonl").unlink()
    assert scored(run)[0] == 60
    renamed = [{"a": x["premise"], "b": x["hypothesis"], "label": x["label"]} for x in jsonl(tmp_path / "d/test.jsonl")]
    flags = ["--data", put(tmp_path / "other.jsonl", renamed), "--context", "a", "--target", "b"]
    assert "trained on 15 of these 75 rows" in ok("predict.py", "--model", run, *flags, "--out", tmp_path / "p")
    own = ["--train", tmp_path / "d/test.jsonl", "--test", tmp_path / "more.jsonl", *FIELDS]
    assert "trained on all of these" in refused("audit.py", *own, "--model", run, "--out", tmp_path / "out")


def test_an_earlier_releases_run_goes_by_its_files_and_says_if_it_cannot(run, tmp_path):
    (run / "trained_on.txt").unlink()
    assert scored(run)[0] == 60 and "can't be checked" not in scored(run)[1]
    put(tmp_path / "train.jsonl", jsonl(tmp_path / "train.jsonl")[1:])
    assert "train.jsonl is gone or changed" in scored(run)[1]


def test_a_run_inherits_the_rows_of_the_run_that_it_starts_from(base, corpora, tmp_path):
    head = ["train_head.py", "--task", "snli", *base, "--eval", corpora / "snli/train.jsonl"]
    ok(*head, "--steps", 1, "--train-size", 9, "--out", tmp_path / "first")
    ok(*head, "--steps", 0, "--model", tmp_path / "first", "--out", tmp_path / "second")
    assert json.loads((tmp_path / "second/run.json").read_text())["metrics"]["snli-train"]["trained_on"] == 9


def test_the_probes_never_offer_the_test_rows_for_training(corpora, tmp_path):
    rows = [
        {"q": x["premise"], "chosen": x["choice1"], "rejected": x["choice2"]}
        for x in jsonl(corpora / "copa/train.jsonl")
    ]
    fields = {"context": "q", "choices": ["chosen", "rejected"], "right": "chosen"}
    audit(rows, **fields).save(tmp_path / "folds")
    assert (
        len(jsonl(tmp_path / "folds/probes/test.jsonl")) == 240 and not (tmp_path / "folds/probes/train.jsonl").exists()
    )
    audit(rows[:200], rows[200:], **fields).save(tmp_path / "apart")
    assert [len(jsonl(tmp_path / f"apart/probes/{name}.jsonl")) for name in ("train", "test")] == [200, 40]
