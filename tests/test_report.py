"""The report: what it keeps, what it says is missing, and its verdicts on cases whose truth is known."""

import gzip
import json
import re
import shutil

import numpy as np
import pytest
import scipy.stats
from conftest import ROOT, ok, put, refused, spawn

from analysis import hans, stats
from analysis.papers import claims, splits
from analysis.papers.archive import find_runs
from analysis.papers.claims import Question, answer
from analysis.papers.results import Missing, Results
from analysis.tables import Number
from data.tasks import Row

CPU = ROOT / "results/cpu"
pytestmark = pytest.mark.usefixtures("no_figures")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def local_copy(name, runs, change=lambda line: line):
    """An archived run, as training would have left it."""
    shutil.copytree(CPU / "runs" / name, runs / name)
    for path in (runs / name).glob("*/*.gz"):
        put(
            path.with_suffix(""), [change(json.loads(line)) for line in gzip.decompress(path.read_bytes()).splitlines()]
        )
        path.unlink()
    return runs / name


def tables_and_pages(folder):
    return {path: text for path, text in contents(folder).items() if path.parts[0] not in ("runs", "figures")}


@pytest.mark.parametrize("name", ["cpu", "paper", "remedies"])
def test_the_committed_report_is_what_the_committed_predictions_give(tmp_path, name):
    committed = ROOT / "results" / name
    ok("report.py", *["--remedies"] * (name == "remedies"), "--runs", committed / "runs", "--out", tmp_path)
    assert tables_and_pages(tmp_path) == tables_and_pages(committed)
    for page in tmp_path.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        assert all((committed / link).exists() for link in re.findall(r"\]\((.*?)\)", text))
        assert not re.search("missing|not run|Left out", text)
        assert set(re.findall(r"--data-dir (\S+)", text)) <= {"corpora"}  # so that each command works in a clone


def test_a_cut_prediction_file_is_not_reported(tmp_path):
    path = local_copy("prompt-mnli.42", tmp_path / "runs") / "predictions/hans-test.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "the file is cut" in refused("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")


def test_the_report_imports_neither_torch_nor_the_audit():
    assert not re.search("torch|auditing", spawn("-X", "importtime", "report.py", "--help").stderr)


def test_new_data_changes_only_the_table_that_counts_it(tmp_path):
    out = shutil.copytree(CPU, tmp_path / "results")
    put(tmp_path / "data/snli/train.jsonl", [{}] * 7)
    ok("report.py", "--runs", tmp_path / "none", "--out", out, "--data-dir", tmp_path / "data", "--archive")
    before, after = contents(CPU), contents(out)
    assert before.keys() == after.keys()
    changed = {str(path) for path in before if before[path] != after[path]}
    assert changed == {"tables/s-table-4.csv", "tables/s-table-4.tex", "srikanth.md", "runs/facts.json"}


def test_archiving_one_run_keeps_the_others(tmp_path):
    out = shutil.copytree(CPU, tmp_path / "out")
    local_copy("full-snli.13", tmp_path / "runs", lambda line: line | {"prediction": "neutral"})
    ok("report.py", "--runs", tmp_path / "runs", "--out", out, "--archive-only", "full-snli.13")
    before, after = contents(CPU), contents(out)
    assert before.keys() == after.keys()
    assert {path.parts[1] for path in before if before[path] != after[path]} == {"full-snli.13"}


def test_missing_runs_and_seeds_are_named(tmp_path):
    for name in ("hypothesis-mnli.42", "ngrams-partial-mnli.42", "ngrams-partial-snli.42"):
        local_copy(name, tmp_path / "runs")
    expected = ["--expect", "hypothesis-mnli.42", "hypothesis-mnli.21"]
    said = ok("report.py", "--runs", tmp_path / "runs", *expected, "--out", tmp_path)
    assert "| yes " not in said and "missing" in said
    rows = (tmp_path / "tables/k-table-1.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert ["missing" in row for row in rows] == [False, False, True]
    page = (tmp_path / "kavumba.md").read_text(encoding="utf-8")
    assert "`hypothesis-mnli` (runs: 1 of 2;" in page and "`curve` (**not run**)" in page
    (tmp_path / "README.md").write_text("mine")
    assert "not an earlier report" in refused("report.py", "--runs", tmp_path, "--out", tmp_path)


def edit_record(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


def with_local(runs):
    return Results(find_runs(runs) | find_runs(CPU / "runs") | find_runs(runs))


@pytest.mark.parametrize("difference", ["none", "ids", "checksum", "steps"])
def test_unlike_seeds_are_never_averaged(tmp_path, difference):
    prefix = "x" if difference == "ids" else ""
    mine = local_copy("prompt-mnli.21", tmp_path, lambda line: line | {"id": prefix + line["id"]})
    if difference == "checksum":
        edit_record(mine, lambda run: run["data"].update({"corpora/hans/test.jsonl": "other"}))
    if difference == "steps":
        edit_record(mine, lambda run: run["settings"].update(steps=7))
    results = with_local(tmp_path)
    used = list(results.scored("prompt-mnli", "hans-test"))
    assert used[0] == mine and len(used) == (3 if difference == "none" else 1) == 3 - len(results.left_out)


def test_an_alias_gives_a_kind_other_runs():
    results = Results(find_runs(CPU / "runs"), {"aliases": {"prompt-mnli": "prompt-snli.2*"}})
    assert [folder.name for folder in results.runs("prompt-mnli")] == ["prompt-snli.21"]


@pytest.mark.parametrize(("third", "is_tested"), [(62, True), (61, False)])
def test_copas_verdict_needs_three_shuffled_models_that_learnt(tmp_path, third, is_tested):
    for seed, dev in zip((13, 21, 42), (70, 70, third), strict=True):
        wrong_on = {13: "1", 21: "2", 42: "123456789"}[seed]  # the last digits of the ids

        def vote(line, wrong_on=wrong_on):
            other = "choice1" if line["label"] == "choice2" else "choice2"
            return line | {"prediction": other if line["id"][-1] in wrong_on + "0" else line["label"]}

        folder = local_copy(f"shuffled-copa.{seed}", tmp_path, vote)
        edit_record(folder, lambda run, dev=dev: run["metrics"]["dev"].update(accuracy=dev))
    results = with_local(tmp_path)
    by_the_paper = [question for question in claims.on_shuffled_copa(results, "32") if question.paper]
    assert [answer(question) != "not tested" for question in by_the_paper] == [is_tested, is_tested]
    assert splits.Split(results, "copa-test", "shuffled-copa").cue.mean() == 0.7


def test_copa_is_not_tested_if_every_item_has_cues(tmp_path):
    for seed in (13, 21, 42):
        local_copy(f"shuffled-copa.{seed}", tmp_path, lambda line: line | {"prediction": line["label"]})
    questions = claims.on_shuffled_copa(with_local(tmp_path), "32")
    assert [answer(next(questions)) for _ in range(3)] == ["not tested"] * 3


def test_an_audit_of_other_runs_is_not_shown(tmp_path):
    assert next(claims.audits(with_local(tmp_path))).rows[2][1] in ("yes", "unclear", "none_found")
    local_copy("prompt-snli.13", tmp_path, lambda line: line | {"prediction": "neutral"})
    with pytest.raises(Missing):
        next(claims.audits(with_local(tmp_path)))


def test_an_answer_follows_its_interval():
    up, across, down = Number(5, None, 1, 9), Number(5, None, -1, 9), Number(-5, None, -9, -1)
    assert [answer(Question("", x)) for x in (up, across, down, None)] == ["yes", "can't tell", "no", "not tested"]
    assert answer(Question("", up, threshold=10)) == "no"
    assert [answer(Question("", x, is_ceiling=True)) for x in (up, across, down)] == ["no", "can't tell", "yes"]
    assert answer(Question("", up, is_testable=False)) == "not tested"


@pytest.mark.parametrize(("degrees", "level"), [(1, 0.95), (2, 0.95), (9, 0.999), (500, 0.99)])
def test_students_t(degrees, level):
    assert stats.student_t(degrees, level) == pytest.approx(scipy.stats.t.ppf((1 + level) / 2, degrees), rel=1e-4)


@pytest.mark.parametrize("seed_spread", [0, 0.03, 0.15])
def test_with_three_seeds_a_gap_of_zero_is_seldom_supported_and_a_wide_one_is(seed_spread):
    rng = np.random.default_rng(0)

    def supported(gap):
        lean = gap / 2 + rng.normal(0, seed_spread / 2, (3, 1))
        easiness = rng.random((2, 500))  # the seeds agree on which examples are hard
        return stats.difference(easiness[0] < 0.5 + lean, easiness[1] < 0.5 - lean).above(0)

    assert np.mean([supported(0) for _ in range(1000)]) <= 0.05
    assert np.mean([supported(0.8) for _ in range(100)]) > 0.95


def hans_models(rng, separation, lean, n=400):
    """Three seeds whose entailment logit is higher by `separation` on the entailed half."""
    models = []
    for _ in range(3):
        lines = []
        for k, score in enumerate(lean + rng.normal(size=n) + separation * (np.arange(n) % 2)):
            line = {"id": str(k), "label": "entailment" if k % 2 else "non-entailment"}
            line["prediction"] = "entailment" if score > 0 else "neutral"
            lines.append(Row(line | {"logits": {"entailment": score, "neutral": 0.0}}))
        models.append(lines)
    return models


@pytest.mark.parametrize(
    ("in_order", "shuffled", "lean", "expected"),
    [
        (0, 0, 20, ("yes", "not tested")),  # always entailment, and knows nothing
        (2, 0, 20, ("yes", "no")),  # always entailment, and its scores need word order
        (2, 2, 0, ("yes", "yes")),  # a bag of words
        (2, 0, -1, ("no", "no")),  # a reader
    ],
)
def test_word_order_is_asked_by_the_papers_measure_and_by_the_auc(in_order, shuffled, lean, expected):
    rng = np.random.default_rng(0)
    answers = []
    for _ in range(20):
        questions = claims.word_order(hans_models(rng, in_order, lean), hans_models(rng, shuffled, lean))
        answers.append(tuple(map(answer, questions)))
    assert answers.count(expected) >= 19


def test_a_moved_threshold_matches_the_rate_of_entailment_and_keeps_the_auc():
    rng = np.random.default_rng(0)
    untuned, tuned = hans_models(rng, 1, 0)[0], hans_models(rng, 1, 1)[:1]
    moved = hans.moved_threshold(untuned, tuned)
    assert hans.two_way(moved[0]).count("entailment") == hans.two_way(tuned[0]).count("entailment")
    assert hans.hans_auc(moved) == hans.hans_auc([untuned])
    area = stats.mean_placement(hans.placements(moved), hans.entailed(untuned))
    assert area.value == pytest.approx(hans.hans_auc(moved).value)
