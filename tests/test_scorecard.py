"""scorecard.py against a plain recomputation, and what it refuses."""

import json
import math
import re
import shutil

import numpy as np
import pytest
import scipy.stats
import sklearn.metrics
from conftest import ROOT, jsonl, ok, put, refused, spawn, tables

from data.tasks import NLI

RUNS = ROOT / "results/paper/runs"
pytestmark = pytest.mark.usefixtures("no_figures")


def answers(seed, n=200, skill=1.0, labels=NLI):
    rng, lines = np.random.default_rng(seed), []
    for k in range(n):
        label = labels[k % len(labels)]
        scores = rng.normal(size=3) + skill * np.array([x == label for x in NLI])
        lines.append({"id": f"{len(labels)}-{k}", "label": label, "prediction": NLI[scores.argmax()]})
        lines[-1]["logits"] = dict(zip(NLI, scores, strict=True))
    return lines


def hans_answers(seed, **options):
    return answers(seed, labels=("entailment", "non-entailment"), **options)


def hits(lines):
    return np.array(
        [x["prediction"] == x["label"] or (x["label"][0:3] == "non" and x["prediction"] != NLI[0]) for x in lines]
    )


def card(tmp_path, *args):
    (rows,) = tables("scorecard.py", tmp_path, *args)
    return {row["model"]: row for row in rows}


def test_every_column_is_what_a_plain_recomputation_gives(tmp_path):
    seeds = []
    for seed in range(3):
        edited = [
            x | {"id": f"e{x['id']}", "original": y}
            for x, y in zip(answers(seed + 10), answers(seed + 20, skill=3), strict=True)
        ]
        sets = {"snli-test": answers(seed), "hans-test": hans_answers(seed), "snli-edited": edited}
        seeds.append(sets | {"hans-test-shuffled": hans_answers(seed + 5, skill=0), "dev": answers(seed, n=9 + seed)})
        for name, lines in seeds[-1].items():
            put(tmp_path / f"seed{seed}/{name}.jsonl", lines)
    partial = put(tmp_path / "partial.jsonl", answers(7))
    row = card(tmp_path, f"m={tmp_path}/seed*", "--partial", partial)["m"]

    def auc(lines):
        entailment = [math.exp(x["logits"][NLI[0]]) / sum(map(math.exp, x["logits"].values())) for x in lines]
        return sklearn.metrics.roc_auc_score([x["label"] == NLI[0] for x in lines], entailment)

    easy = hits(answers(7))
    plain = {
        "snli-test": lambda x: hits(x["snli-test"]).mean(),
        "snli-test: partial-input right": lambda x: hits(x["snli-test"])[easy].mean(),
        "snli-test: partial-input wrong": lambda x: hits(x["snli-test"])[~easy].mean(),
        "snli-edited": lambda x: hits(x["snli-edited"]).mean(),
        "snli-edited, before the edit": lambda x: hits([line["original"] for line in x["snli-edited"]]).mean(),
        "HANS: entailed": lambda x: hits(x["hans-test"])[::2].mean(),
        "HANS: non-entailed": lambda x: hits(x["hans-test"])[1::2].mean(),
        "HANS: AUC": lambda x: auc(x["hans-test"]),
        "HANS, shuffled: entailed": lambda x: hits(x["hans-test-shuffled"])[::2].mean(),
        "HANS, shuffled: AUC": lambda x: auc(x["hans-test-shuffled"]),
    }
    assert list(row) == ["model", "seeds", *plain, "remarks"] and row["seeds"] == 3
    for column, measure in plain.items():
        assert row[column]["value"] == pytest.approx(100 * np.mean(list(map(measure, seeds)))), column

    by_seed = list(map(plain["snli-test"], seeds))
    rows_part = (
        np.mean(by_seed) - scipy.stats.binomtest(round(200 * np.mean(by_seed)), 200).proportion_ci(method="wilson").low
    )
    seeds_part = scipy.stats.t.ppf(0.975, 2) * scipy.stats.sem(by_seed)
    assert row["snli-test"]["low"] == pytest.approx(
        100 * (np.mean(by_seed) - math.hypot(rows_part, seeds_part)), abs=0.3
    )


def test_it_says_who_is_at_chance_who_gives_one_label_and_whose_rows_differ(tmp_path):
    put(tmp_path / "good/snli-test.jsonl", answers(0, skill=3))
    put(tmp_path / "lost/snli-test.jsonl", [x | {"prediction": "neutral"} for x in answers(1, n=150)])
    models = [f"{name}={tmp_path / name}" for name in ("good", "lost")]
    rows = card(tmp_path, *models)
    assert rows["good"]["remarks"] is None and re.search("at chance.*neutral for 100%", rows["lost"]["remarks"])
    assert "different rows of snli-test (good: 200, lost: 150)" in ok("scorecard.py", *models)


def test_an_outside_model_answers_the_written_inputs_with_ids_and_labels_alone(corpora, prompt_run, tmp_path):
    ok("scorecard.py", "--write-inputs", tmp_path / "in", "--data-dir", corpora)
    assert len(list((tmp_path / "in").iterdir())) == 5
    for path in (tmp_path / "in").iterdir():
        ok("predict.py", "--model", prompt_run, "--data", path, "--out", tmp_path / "full" / path.name)
        put(
            tmp_path / "bare" / path.name,
            [{key: x[key] for key in ("id", "prediction")} for x in jsonl(tmp_path / "full" / path.name)],
        )
    assert jsonl(tmp_path / "full/hans-test-shuffled.jsonl") == jsonl(
        prompt_run / "predictions/hans-test-shuffled.jsonl"
    )
    before = [{key: x[key] for key in ("premise", "label")} for x in jsonl(tmp_path / "in/snli-edited-before.jsonl")]
    assert before == [
        {key: x["original"][key] for key in ("premise", "label")} for x in jsonl(corpora / "snli/edited.jsonl")
    ]
    bare = card(tmp_path, f"bare={tmp_path / 'bare'}", "--data-dir", corpora)["bare"]
    full = card(tmp_path, f"full={tmp_path / 'full'}")["full"]
    assert all(bare[column] == full[column] for column in bare if column != "model") and len(bare) == 9


def test_loose_files_of_the_same_rows_share_a_column(tmp_path):
    files = [put(tmp_path / f"{name}.jsonl", answers(n)) for n, name in enumerate(["a", "b1", "b2"])]
    rows = card(tmp_path, f"one={files[0]}", f"two={files[1]}", f"two={files[2]}")
    assert [(row["seeds"], len(row)) for row in rows.values()] == [(1, 4), (2, 4)]


def test_unlike_models_are_never_pooled_as_seeds(tmp_path):
    snli, mnli, other_seed = (
        RUNS / f"{run}/predictions/hans-test.jsonl.gz"
        for run in ("printed-snli.13", "printed-mnli.13", "printed-snli.42")
    )
    loose = shutil.copy(other_seed, tmp_path)
    for other, cause in ((mnli, "they differ in"), (loose, "only one of them")):
        assert cause in refused("scorecard.py", f"m={snli}", f"m={other}")
        assert "scorecard.py" in refused("eval_hans.py", "--predictions", snli, other)
        assert "scorecard.py" in refused("probe_partial.py", "gap", "--field", "label", "--predictions", snli, other)
    assert "mean" in ok("eval_hans.py", "--predictions", snli, other_seed)  # though their precisions may differ
    (brief,) = tables("eval_hans.py", tmp_path, "--brief", "--shuffle-words", "--predictions", snli, mnli)
    assert len({row["HANS, shuffled: AUC"]["value"] for row in brief}) == 2


def test_bad_input_gets_one_line_and_no_file_is_lost(tmp_path):
    mine = put(tmp_path / "p.jsonl", answers(0))
    assert "NAME=PATH" in refused("scorecard.py", mine) and "matches none" in refused("scorecard.py", "a=nowhere*")
    assert "no gold labels" in refused("scorecard.py", f"a={put(tmp_path / 'q.jsonl', [{'id': 1, 'prediction': 'x'}])}")
    assert "also an input" in refused("scorecard.py", f"a={mine}", "--csv", mine)
    for _ in range(2):
        ok("scorecard.py", f"=a&b={mine}"[1:], "--csv", tmp_path / "t.csv", "--latex", tmp_path / "t.tex")
    assert r"a\&b" in (tmp_path / "t.tex").read_text() and "p (low)" in (tmp_path / "t.csv").read_text()


def test_it_draws_and_needs_no_torch(tmp_path):
    mine = put(tmp_path / "hans-test.jsonl", hans_answers(0))
    said = spawn(
        "-X", "importtime", "scorecard.py", f"a={mine}", "--figure", tmp_path / "f.svg", "--json", tmp_path / "j"
    ).stderr
    assert "torch" not in said and "AUC" in (tmp_path / "f.svg").read_text()
    assert json.loads((tmp_path / "j").read_text())["tables"][0]["title"] == "Scorecard"


def test_a_models_two_sets_with_the_same_ids_are_not_seeds_and_below_chance_is_not_at_chance(tmp_path):
    files = [put(tmp_path / f"{name}.jsonl", answers(0, skill=skill)) for name, skill in [("test", 3), ("hard", -3)]]
    row = card(tmp_path, *(f"m={file}" for file in files))["m"]
    assert row["seeds"] == 1 and row["test"]["value"] > 90 and row["hard"]["value"] < 10
    assert card(tmp_path, f"m={files[1]}")["m"]["remarks"] == "below chance on hard"


def test_a_set_with_the_labels_of_hans_is_not_taken_for_it(tmp_path):
    lines = hans_answers(0)
    row = card(tmp_path, f"m={put(tmp_path / 'rte.jsonl', lines)}")["m"]
    assert row["rte"]["value"] == pytest.approx(100 * hits(lines).mean())


def test_a_file_without_subcases_gets_the_same_sample_of_hans(tmp_path):
    lines = hans_answers(0)
    ours = put(tmp_path / "hans-test.jsonl", [x | {"subcase": str(n // 20)} for n, x in enumerate(lines)])
    rows = card(tmp_path, f"a={ours}", f"b={put(tmp_path / 'b.jsonl', lines)}", "--eval-limit", 50)
    assert rows["a"]["HANS: AUC"] == rows["b"]["HANS: AUC"]


def test_the_committed_table_of_newer_models_is_what_their_predictions_give():
    folder = ROOT / "results/newer-models"
    page = (folder / "scorecard.md").read_text(encoding="utf-8")
    runs = sorted((folder / "runs").iterdir())
    said = ok("scorecard.py", *(f"{run.name}={run}" for run in runs))
    for run in runs:
        ours, committed = (re.search(rf"\| {run.name} .*", text)[0] for text in (said, page))
        figures = re.findall(r"[\d.]+ \[.*?\]", ours)
        assert len(figures) == 8 and all(figure in committed for figure in figures)
