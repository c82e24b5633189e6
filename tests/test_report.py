"""The report: what it keeps, what it says is missing, and its verdicts on cases whose truth is known."""

import csv
import gzip
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
from conftest import ROOT, ok, put, refused, spawn

from analysis import figures, hans, stats
from analysis.papers import kavumba
from analysis.papers.claims import claims_table, verdict, word_order_claim
from analysis.papers.headlines import headlines
from analysis.papers.results import open_results
from data.predictions import read_predictions
from data.tasks import DEFEASIBLE, Row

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


@pytest.mark.parametrize("scale", ["cpu", "paper"])
def test_the_committed_report_is_what_the_committed_predictions_give(tmp_path, scale):
    committed = ROOT / "results" / scale
    assert "torch" not in spawn("-X", "importtime", "report.py", "--runs", committed / "runs", "--out", tmp_path).stderr
    made = contents(tmp_path)
    assert made.keys() == {path for path in contents(committed) if path.parts[0] != "runs"}
    for path, content in made.items():
        assert path.suffix == ".png" or content == (committed / path).read_bytes(), path
        assert scale != "cpu" or path.suffix != ".md" or b"missing" not in content
    assert "Made by `make hans-curve`.\n" in (tmp_path / "kavumba.md").read_text(encoding="utf-8")


def test_the_committed_remedies_page_is_what_the_committed_predictions_give(tmp_path):
    committed = ROOT / "results/remedies"
    ok("report.py", "--remedies", "--runs", committed / "runs", "--out", tmp_path)
    assert contents(tmp_path) == {path: text for path, text in contents(committed).items() if path.parts[0] != "runs"}
    page = (tmp_path / "README.md").read_text()
    assert "missing" not in page
    assert page.count("hardly learnt") == 1
    assert "remedy-revised.42 hardly learnt" in page


def test_making_one_table_leaves_every_other_result_as_it_was(tmp_path):
    results = shutil.copytree(CPU, tmp_path / "results")
    facts = json.loads((CPU / "runs/facts.json").read_text())
    for task in ("snli", "dnli", "dsnli"):
        put(tmp_path / "data" / task / "train.jsonl", [{}] * 7)
    for task, pairs in facts["validated"].items():
        rows = [dict(zip(("label", "second_label"), pair.split(), strict=True)) for pair in pairs]
        put(tmp_path / "data" / task / "validated.jsonl", rows)
    folders = [f"{name}={tmp_path / name.lower()}" for name in ("DATA", "RUNS", "RESULTS")]
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    subprocess.run(
        ["make", "s-table-4", "SCALE=cpu", f"PYTHON={sys.executable}", *folders], cwd=ROOT, env=env, check=True
    )
    before, after = contents(CPU), contents(results)
    assert before.keys() == after.keys()
    changed = {str(path) for path in before if before[path] != after[path] and path.suffix != ".png"}
    assert changed == {"tables/s-table-4.csv", "tables/s-table-4.tex", "srikanth.md", "runs/facts.json"}


def test_archiving_one_run_keeps_the_others(tmp_path):
    out = shutil.copytree(CPU, tmp_path / "out")
    local_copy("full-snli.13", tmp_path / "runs", lambda line: line | {"prediction": "neutral"})
    ok("report.py", "--runs", tmp_path / "runs", "--out", out, "--archive-only")
    before, after = contents(CPU), contents(out)
    assert before.keys() == after.keys()
    assert {path.parts[1] for path in before if before[path] != after[path]} == {"full-snli.13"}


def test_missing_runs_and_seeds_are_named(tmp_path):
    flags = ["--use", "full-snli.13", "--expect", "full-snli.13", "full-snli.21"]
    said = ok("report.py", "--runs", CPU / "runs", *flags, "--out", tmp_path)
    assert "supported" not in said.split("A claim is")[0] and "missing" in said
    rows = (tmp_path / "tables/s-table-1.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert ["missing" in row for row in rows] == [True, True, False, *[True] * 5]
    assert "`full-snli.21`" in (tmp_path / "srikanth.md").read_text(encoding="utf-8")
    assert "`make hans-curve`. **Runs that are missing:** `curve`" in (tmp_path / "kavumba.md").read_text("utf-8")
    answers = (tmp_path / "tables/headlines.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert [row[1] for row in csv.reader(answers)] == [*["not run"] * 6, "a control is not run", "not run"]
    (tmp_path / "README.md").write_text("mine")
    assert "not an earlier report" in refused("report.py", "--runs", tmp_path, "--out", tmp_path)


@pytest.mark.parametrize(
    ("steps", "right_in_100", "expected"),
    [
        (1000, (40, 40, 40), "K's 7.4 did not reproduce"),
        (1000, (20, 30, 60), "Every seed is clearly above K's 7.4"),
        (1000, (0, 3), "Every seed is clearly below K's 7.4"),
        (1000, (7, 30, 60), "an interval that holds K's 7.4"),
        (1000, (7, 7, 7), "an interval that holds K's 7.4"),
        (1000, (40,), "One seed can't say"),
        (100, (40, 40, 40), None),
    ],
)
def test_only_seeds_at_ks_settings_say_whether_its_figure_reproduced(tmp_path, steps, right_in_100, expected):
    rng = np.random.default_rng(0)
    for seed, rate in zip((13, 21, 42), right_in_100, strict=False):

        def answer(line, rate=rate):
            return line | {"prediction": line["label"] if rng.integers(100) < rate else "entailment"}

        record = local_copy(f"prompt-mnli.{seed}", tmp_path, answer) / "run.json"
        run = json.loads(record.read_text())
        run["base_model"]["name"] = "FacebookAI/roberta-large"
        run["settings"]["steps"] = steps
        record.write_text(json.dumps(run))
    results = open_results(tmp_path, tmp_path)
    notes = " ".join(headlines(results, claims_table(results)).tables[0].notes)
    assert expected in notes if expected else "At K's settings" not in notes


def notes_on_a_head(runs, name, two_labels, right_in_100, epochs, rows):
    """The summary's notes, had this head trained so and been right so often."""
    rng = np.random.default_rng(0)
    first, second = two_labels

    def answer(line):
        wrong = second if line["label"] == first else first
        return line | {"prediction": line["label"] if rng.integers(100) < right_in_100 else wrong}

    record = local_copy(name, runs, answer) / "run.json"
    run = json.loads(record.read_text())
    run["settings"]["epochs"] = epochs
    run["train_rows"]["used"] = rows
    record.write_text(json.dumps(run))
    results = open_results(runs, runs)
    return headlines(results, claims_table(results)).tables[0].notes


@pytest.mark.parametrize(
    ("epochs", "rows", "right_in_100", "expected"),
    [
        (2, 54937, 50, "the training set, of which ours is 10%."),
        (2, 549367, 50, "That does not rule out the seed."),
        (2, 54937, 73, "an interval that holds S's 73.3"),
        (2, 54937, 73, "so S's 91.0 did not come back"),
        (2, 54937, 91, "an interval that holds S's 91.0"),
        (2, 54937, 91, "so S's 73.3 did not come back"),
        (1, 54937, 50, None),
    ],
)
def test_only_a_head_with_ss_recipe_says_whether_its_figure_came_back(tmp_path, epochs, rows, right_in_100, expected):
    notes = " ".join(notes_on_a_head(tmp_path, "full-snli.13", ("entailment", "neutral"), right_in_100, epochs, rows))
    assert expected in notes if expected else "With S's recipe" not in notes


@pytest.mark.parametrize(
    ("right_in_100", "expected"),
    [
        (65, "an interval that holds S's 65.0"),
        (50, "so S's 65.0 did not come back"),
        (50, "the training set, of which ours is 50%."),
    ],
)
def test_a_delta_snli_head_is_set_against_ss_own_score_and_rows(tmp_path, right_in_100, expected):
    note = notes_on_a_head(tmp_path, "partial-dsnli.13", DEFEASIBLE, right_in_100, epochs=2, rows=200694 // 2)[-1]
    assert note.startswith("With S's recipe on δ-SNLI, accuracy from the update alone")
    assert expected in note


@pytest.mark.parametrize("difference", ["ids", "checksum", "steps"])
def test_unlike_seeds_are_never_averaged(tmp_path, difference):
    prefix = "x" if difference == "ids" else ""
    mine = local_copy("prompt-mnli.13", tmp_path / "runs", lambda line: line | {"id": prefix + line["id"]})
    run = json.loads((mine / "run.json").read_text())
    if difference == "checksum":
        run["data"]["corpora/hans/test.jsonl"] = "other"
    run["settings"]["steps"] += difference == "steps"
    (mine / "run.json").write_text(json.dumps(run))
    assert len(open_results(tmp_path / "runs", CPU / "runs").get("prompt-mnli", "hans-test")) == 1
    if difference == "ids":  # nor is it compared with the zero-shot model, or split by other models' votes
        shutil.copytree(CPU / "runs", tmp_path / "out/runs")
        ok("report.py", "--runs", tmp_path / "runs", "--data-dir", tmp_path, "--out", tmp_path / "out")
        page = (tmp_path / "out/kavumba.md").read_text(encoding="utf-8")
        assert "**Left out:** `prompt-mnli.21`" in page and "**Left out:** `zero-shot-nli.42`" in page


@pytest.mark.parametrize(("degrees", "level"), [(1, 0.95), (2, 0.95), (9, 0.999), (500, 0.99)])
def test_students_t(degrees, level):
    assert stats.student_t(degrees, level) == pytest.approx(scipy.stats.t.ppf((1 + level) / 2, degrees), rel=1e-4)


@pytest.mark.parametrize("seed_spread", [0, 0.03, 0.15])
def test_with_three_seeds_a_gap_of_zero_is_seldom_supported_and_a_wide_one_is(seed_spread):
    rng = np.random.default_rng(0)

    def supported(gap):
        lean = gap / 2 + rng.normal(0, seed_spread / 2, (3, 1))
        easiness = rng.random((2, 500))  # the seeds agree on which examples are hard
        return verdict([stats.difference(easiness[0] < 0.5 + lean, easiness[1] < 0.5 - lean)]) == "supported"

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
        (0, 0, 20, "not tested at this scale"),  # always entailment, and knows nothing
        (2, 0, 20, "contradicted"),  # always entailment, and its scores need word order
        (2, 2, 0, "supported"),
    ],
)
def test_word_order_is_judged_by_the_auc(in_order, shuffled, lean, expected):
    rng = np.random.default_rng(0)
    words = [word_order_claim(hans_models(rng, in_order, lean), hans_models(rng, shuffled, lean))[0] for _ in range(20)]
    assert words.count(expected) >= 19 and (expected == "supported" or "supported" not in words)


def test_two_seeds_that_each_have_a_margin_are_tested_on_word_order():
    rng = np.random.default_rng(0)
    unlike = [hans_models(rng, separation, 0)[0] for separation in (0.7, 3)]
    assert word_order_claim(unlike, hans_models(rng, 0, 0)[:2])[0] == "inconclusive"


def test_with_one_label_left_out_the_likelier_of_the_other_two_wins():
    scores = [(1, 2, 0), (0, 2, 1), (2, 1, 0)]
    named = [dict(zip(("entailment", "neutral", "contradiction"), three, strict=True)) for three in scores]
    lines = [Row({"prediction": max(logits, key=logits.get), "logits": logits}) for logits in named]
    yes, no = "entailment", "non-entailment"
    assert hans.two_way(hans.entailment_against(lines, "contradiction")) == [yes, no, yes]
    assert hans.two_way(hans.entailment_against(lines, "neutral")) == [no, no, yes]


def test_a_moved_threshold_matches_the_rate_of_entailment_and_keeps_the_auc():
    rng = np.random.default_rng(0)
    untuned, tuned = hans_models(rng, 1, 0)[0], hans_models(rng, 1, 1)[:1]
    moved = hans.moved_threshold(untuned, tuned)
    assert hans.two_way(moved[0]).count("entailment") == hans.two_way(tuned[0]).count("entailment")
    assert hans.hans_auc(moved) == hans.hans_auc([untuned])
    area = stats.mean_placement(hans.placements(moved), hans.entailed(untuned))
    assert area.value == pytest.approx(hans.hans_auc(moved).value)


def test_once_a_printed_prompt_has_run_ks_tables_use_it_and_lm_bffs_stands_beside_it(tmp_path, monkeypatch):
    for kind in ("prompt-mnli.13", "prompt-mnli.42"):
        local_copy(kind, tmp_path / "runs")
    (tmp_path / "runs/prompt-mnli.42").rename(tmp_path / "runs/printed-mnli.42")
    ok("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")

    def halves(name):
        lines = read_predictions(tmp_path / f"runs/{name}/predictions/hans-test.jsonl")
        return " / ".join(str(x) for x in hans.summary([lines])[:2])

    first, second = (tmp_path / "out/tables/headlines.csv").read_text(encoding="utf-8").splitlines()[1:3]
    assert halves("printed-mnli.42") in first and halves("prompt-mnli.13") in second and "LM-BFF" in second
    assert "Four prompts were tried" in (tmp_path / "out/kavumba.md").read_text(encoding="utf-8")
    draw, curves, paper = kavumba.figure_2a(open_results(tmp_path / "runs", tmp_path / "runs")).figures[-1]
    assert list(curves) == ["as K prints it", "LM-BFF's"] and paper == [98.7, 7.4]
    monkeypatch.undo()  # this test does draw
    figures.save(tmp_path / "curves.png", draw, curves, paper)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_ss_head_splits_snli_only_until_ks_has_run_and_the_page_says_so(tmp_path):
    def split_by():
        results = open_results(tmp_path, tmp_path)
        notes = " ".join(headlines(results, claims_table(results)).tables[0].notes)
        return [folder.name for folder in results.runs("hypothesis-snli")], "stands in" in notes

    for name in ("prompt-snli.13", "partial-snli.13"):
        local_copy(name, tmp_path)
    assert split_by() == (["partial-snli.13"], True)
    local_copy("hypothesis-snli.42", tmp_path)
    assert split_by() == (["hypothesis-snli.42"], False)


def test_the_front_page_counts_copas_seeds_and_patterns(tmp_path):
    def notes():
        results = open_results(tmp_path, tmp_path)
        return " ".join(headlines(results, claims_table(results)).tables[0].notes)

    for name in ("copa-32-plain.13", "copa-32-plain.42", "shuffled-copa.42"):
        local_copy(name, tmp_path)
    assert "2 seeds, 500 test rows, with only the plain one of PET's two patterns" in notes()
    assert "split its test set: roberta-base, 250 steps on 400 rows in bf16, 1 seed," in notes()
    shutil.copytree(tmp_path / "copa-32-plain.42", tmp_path / "copa-32-quoted.42")
    assert "2 seeds, 500 test rows, with both of PET's patterns" in notes()
