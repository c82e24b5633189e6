"""Files as pandas, spreadsheets and annotation tools write them: the right rows and labels, or the true cause."""

import csv
import gzip
import io
import json
import resource
import subprocess
import sys

import pandas
import pytest
from conftest import ROOT, jsonl, ok, put, refused, tables
from hypothesis import given, settings
from hypothesis import strategies as st

from data.cli import InputError
from data.labels import label_name
from data.reader import read_examples
from data.tasks import NLI, Task

TASK = Task("mine", ("a",), ("b",))
NGRAMS = ["train_head.py", "--model", "ngrams", "--context", "a", "--target", "b"]
TEXT = st.lists(st.sampled_from(['"', '""', "x", "é", " y", ",", ";", "\t", "\n", "'"]), max_size=5).map("".join)
ONE_LINE = TEXT.map(lambda text: text.replace("\t", "").replace("\n", ""))
SEEDED = settings(max_examples=300, deadline=None, derandomize=True)


def rows_with(labels, copies=4):
    """The word in `b` gives the label away."""
    cases = list(enumerate(labels)) * copies
    return [{"a": f"text {n}", "b": f"word{k}", "label": label} for n, (k, label) in enumerate(cases)]


def read_or_refuse(path):
    try:
        return [(row["a"], row["b"], row.get("label")) for row in read_examples(path, TASK, labelled=False)]
    except InputError as error:
        assert path.suffix == ".tsv" and "a quote" in str(error)


@SEEDED
@given(
    st.lists(
        st.tuples(TEXT.map("t{}".format) | TEXT.map('"{}t'.format), TEXT, st.sampled_from([0, 1, -1, None])),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(["csv", "tsv", "jsonl", "json"]),
    st.booleans(),
)
def test_what_pandas_writes_reads_back(tmp_path_factory, cells, form, index):
    frame, path = pandas.DataFrame(cells, columns=["a", "b", "label"]), tmp_path_factory.getbasetemp() / f"p.{form}"
    if "json" in form:
        frame.to_json(path, orient="records", lines=form == "jsonl")
    else:
        frame.to_csv(path, sep="," if form == "csv" else "\t", index=index)
    expected = [(a.strip(), b.strip(), None if label is None else str(label)) for a, b, label in cells]
    found = read_or_refuse(path)
    assert found == expected or (found is None and any("\n" in x and "\t" in x for row in cells for x in row[:2]))


@SEEDED
@given(st.lists(st.tuples(ONE_LINE, ONE_LINE, st.sampled_from("pq")), min_size=1, max_size=5), st.booleans())
def test_an_unquoted_tsv_never_loses_a_row(tmp_path_factory, cells, trailing_columns):
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None)
    writer.writerows([["a", "b", "label", *["note", "more"] * trailing_columns], *cells])
    (path := tmp_path_factory.getbasetemp() / "u.tsv").write_text(text.getvalue(), encoding="utf-8", newline="")
    try:
        rows = read_examples(path, TASK)
    except InputError as error:
        assert "a quote" in str(error)
        return
    # A cell that is wholly in quotes loses them, as in any quoted file.
    found = [[row[key].replace('"', "").strip() for key in ("a", "b", "label")] for row in rows]
    assert found == [[x.replace('"', "").strip() for x in row] for row in cells]


def test_rows_may_leave_out_empty_columns_at_the_end(tmp_path):
    (path := tmp_path / "batch.csv").write_text("a,b,label,Approve,Reject\nx,y,p\nz,w,q,x\n")
    assert [(row["label"], row["Approve"]) for row in read_examples(path, TASK)] == [("p", ""), ("q", "x")]


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (1.0, "1"),
        ("-1.00", "-1"),
        ("1.5", "1.5"),
        ("1.20e+01", "12"),
        ("1.25e+01", "1.25e+01"),
        ("007", "007"),
        (["A"], "a"),
        ("['A']", "a"),
        ([2.0], "two"),
    ]
    + [(float("nan"), ""), ("NaN", ""), ([], ""), ("[]", ""), (2, "two")],
)
def test_one_rule_for_labels(value, name):
    assert label_name(value, {"2.0": "two"}, "here") == name


def test_a_run_whose_labels_were_stored_as_floats_still_works(tmp_path):
    data, run = put(tmp_path / "t.jsonl", rows_with([0.0, 1.0])), tmp_path / "run"
    ok(*NGRAMS, "--train", data, "--out", run)
    record = json.loads((run / "run.json").read_text())
    assert record["labels"] == ["0", "1"]
    record["labels"] = record["task"]["labels"] = ["0.0", "1.0"]
    (run / "run.json").write_text(json.dumps(record))
    assert (
        tables("predict.py", tmp_path, "--model", run, "--data", data, "--out", tmp_path / "p")[0][0]["accuracy"] == 100
    )


def test_with_no_label_in_common_there_are_predictions_but_no_accuracy(tmp_path):
    train, test = put(tmp_path / "t.jsonl", rows_with("pq")), put(tmp_path / "e/test.jsonl", rows_with([0, 1]))
    assert "--label-map 0=NAME,1=NAME" in ok(*NGRAMS, "--train", train, "--eval", test, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run/run.json").read_text())["metrics"]["e-test"]["accuracy"] is None
    flags = ["--model", tmp_path / "run", "--data", test, "--out", tmp_path / "p", "--overwrite"]
    assert tables("predict.py", tmp_path, *flags)[0][0]["accuracy"] is None and len(jsonl(tmp_path / "p")) == 8
    assert tables("predict.py", tmp_path, *flags, "--label-map", "0=p,1=q")[0][0]["accuracy"] == 100
    assert tables("predict.py", tmp_path, *flags, "--prediction-map", "p=0,q=1")[0][0]["accuracy"] == 100
    assert "another order" not in ok("predict.py", *flags, "--prediction-map", "p=0,q=1")


def test_odd_labels_are_noted(tmp_path):
    def said(name, rows, *flags):
        return ok(*NGRAMS, "--train", put(tmp_path / f"{name}.jsonl", rows), *flags, "--out", tmp_path / name)

    assert "--label-map=-1=" in said("marker", rows_with([0, 1, -1]))
    assert "skipped 4 rows" in said("mapped", rows_with([0, 1, -1]), "--label-map=-1=")
    assert "--label-map" not in said("signs", rows_with([1, -1]))
    assert "a row or two have the label 'qq'" in said("slip", rows_with("pq") + rows_with(["qq"], 1))


def test_a_model_that_numbers_its_classes_otherwise(tmp_path):
    data = put(tmp_path / "d.jsonl", [{"id": n, "label": n % 3, "subset": "easy"} for n in range(12)])
    lines = put(tmp_path / "p.jsonl", [{"id": n, "prediction": 2.0 - n % 3} for n in range(12)])
    flags = ["gap", "--field", "subset", "--data", data, "--predictions", lines, "--label-map", "0=x,1=y,2=z"]
    assert "scores 33.3, but 100.0 with its classes in another order: --prediction-map 0=z,1=y,2=x" in ok(
        "probe_partial.py", *flags
    )
    flags += ["--prediction-map", "0=z,1=y,2=x"]
    assert tables("probe_partial.py", tmp_path, *flags)[0][0]["accuracy"]["value"] == 100
    assert "warning" not in ok("probe_partial.py", *flags)


@pytest.mark.parametrize("column", ["pairID", "idx", "index", "uid"])
@pytest.mark.parametrize("in_data", [True, False])
def test_predictions_join_on_their_own_id_column(tmp_path, column, in_data):
    rows = [{"id": n, "label": "pq"[n % 2], "subset": "easy"} | ({column: 5 - n} if in_data else {}) for n in range(6)]
    lines = [f'{row.get(column, row["id"])},{row["label"]},"{{""p"": 0.5, ""q"": 0.5}}"\n' for row in rows]
    (tmp_path / "p.csv").write_text(f"{column},prediction,probs\n" + "".join(lines))
    flags = ["--field", "subset", "--data", put(tmp_path / "d.jsonl", rows), "--predictions", tmp_path / "p.csv"]
    assert tables("probe_partial.py", tmp_path, "gap", *flags)[0][0]["accuracy"]["value"] == 100


def test_a_checkpoint_that_does_not_name_its_labels(tiny, corpora, tmp_path):
    for path in (tiny / "classifier").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"id2label": {n: f"LABEL_{n}" for n in range(3)}}))
    data = ["--data", corpora / "hans/test.jsonl", "--device", "cpu"]
    assert "doesn't name its labels" in refused("eval_hans.py", "--model", tmp_path, *data)
    names = ",".join(f"LABEL_{n}={label}" for n, label in enumerate(NLI[::-1]))
    named = tables("eval_hans.py", tmp_path, "--model", tmp_path, *data, "--prediction-map", names)
    assert named[1:] == tables("eval_hans.py", tmp_path, "--model", tiny / "classifier", *data)[1:]


def test_flags_act_or_say_that_they_do_not(tmp_path):
    data, run = put(tmp_path / "t.jsonl", rows_with("pq")), tmp_path / "run"
    said = ok(*NGRAMS, "--train", data, "--batch-size", 4, "--device", "cuda", "--out", run)
    assert "--batch-size has no effect" in said and "--device has no effect" in said
    assert "no effect" not in ok(*NGRAMS, "--train", data, "--out", tmp_path / "plain")
    swapped = put(tmp_path / "s.jsonl", [row | {"a": row["b"], "b": row["a"]} for row in jsonl(data)])
    ok("predict.py", "--model", run, "--data", data, "--out", tmp_path / "1")
    ok("predict.py", "--model", run, "--data", swapped, "--context", "b", "--target", "a", "--out", tmp_path / "2")
    assert jsonl(tmp_path / "1") == jsonl(tmp_path / "2")


def capped(*args, memory):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    command = [sys.executable, *map(str, args)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, preexec_fn=cap, timeout=60)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr[-1000:]
    return done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_file_too_large_for_the_memory_ends_in_one_line(tmp_path):
    block = b'{"a": "x", "b": "y", "label": "p"}\n' * 2**19
    (path := tmp_path / "d.jsonl.gz").write_bytes(gzip.compress(block) * 50)
    assert "out of memory" in capped(*NGRAMS, "--train", path, "--out", tmp_path / "run", memory=700 * 2**20)


def test_a_file_that_expands_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("data.formats.text.MAX_FILE", 1000)
    (path := tmp_path / "d.jsonl.gz").write_bytes(gzip.compress(b'{"a": "x", "b": "y", "label": "p"}\n' * 100))
    assert "which is the limit" in refused(*NGRAMS, "--train", path, "--out", tmp_path / "run")


def test_a_run_that_is_given_the_wrong_numbering_gets_a_warning(tmp_path):
    ok(*NGRAMS, "--train", put(tmp_path / "t.jsonl", rows_with([0, 1])), "--out", tmp_path / "run")
    flags = ["--model", tmp_path / "run", "--data", put(tmp_path / "e.jsonl", rows_with("pq")), "--out", tmp_path / "p"]
    assert "another order: --prediction-map 0=p,1=q" in ok("predict.py", *flags, "--prediction-map", "0=q,1=p")
