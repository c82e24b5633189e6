"""The report: what it keeps, what it says is missing, and its verdicts on cases whose truth is known."""

import gzip
import json
import os
import re
import shutil

import numpy as np
import pytest
import scipy.stats
from conftest import ROOT, jsonl, ok, put, refused, spawn

from analysis import hans, stats
from analysis.papers import kavumba, splits
from analysis.papers.pages import Claim
from analysis.papers.results import Results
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


def pages(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}


@pytest.mark.parametrize("name", ["cpu", "paper", "remedies"])
def test_the_committed_report_is_what_the_committed_predictions_give(tmp_path, name):
    committed = ROOT / "results" / name
    ok("report.py", *["--remedies"] * (name == "remedies"), "--runs", committed / "runs", "--out", tmp_path)
    assert pages(tmp_path) == pages(committed) and (tmp_path / "tables/runs.csv").exists()
    for text in pages(tmp_path).values():
        for link in re.findall(r"\]\((.*?)\)", text):
            assert (committed / link).exists() and link.endswith((".md", ".png"))
        assert not re.search("missing|not run|Left out", text)
        assert set(re.findall(r"--data-dir (\S+)", text)) <= {"corpora"}  # so that each command works in a clone


def test_a_cut_prediction_file_is_not_reported(tmp_path):
    path = local_copy("prompt-mnli.42", tmp_path / "runs") / "predictions/hans-test.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert "the file is cut" in refused("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")


def test_the_report_imports_neither_torch_nor_the_extras():
    assert not re.search("torch|extras", spawn("-X", "importtime", "report.py", "--help").stderr)


def test_a_report_has_only_the_users_runs_and_never_lands_on_published_ones(tmp_path):
    local_copy("full-snli.13", tmp_path / "runs")
    published = shutil.copytree(CPU, tmp_path / "published")
    assert "add --publish" in refused("report.py", "--runs", tmp_path / "runs", "--out", published)
    assert contents(published) == contents(CPU)
    ok("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "mine")
    assert set(re.findall(r"\| ([\w-]+\.\d+) ", pages(tmp_path / "mine")["runs.md"])) == {"full-snli.13"}
    assert "[CSV](tables/s-table-1.csv)" in pages(tmp_path / "mine")["srikanth.md"]


def test_publishing_adds_a_seed_and_keeps_the_other_runs(tmp_path):
    out = shutil.copytree(CPU, tmp_path / "out")
    mine = local_copy("full-snli.13", tmp_path / "runs").rename(tmp_path / "runs/full-snli.87")
    edit_record(mine, lambda run: run.update(code="newer", settings=run["settings"] | {"seed": 87}))
    ok("report.py", "--runs", tmp_path / "runs", "--out", out, "--publish")
    before, after = contents(CPU / "runs"), contents(out / "runs")
    assert {path.parts[0] for path in after if before.get(path) != after[path]} == {"full-snli.87"}
    assert before.keys() < after.keys() and pages(out)["srikanth.md"] != pages(CPU)["srikanth.md"]
    assert "| full-snli.87 " in pages(out)["runs.md"]


@pytest.mark.parametrize("name", ["prompt-mnli.42", "prompt-mnli.87"])
def test_publishing_an_unlike_run_is_refused_and_copies_nothing(tmp_path, name):
    out = shutil.copytree(CPU, tmp_path / "out")
    local_copy("full-snli.13", tmp_path / "runs", lambda line: line | {"prediction": "neutral"})
    mine = local_copy("prompt-mnli.42", tmp_path / "runs").rename(tmp_path / "runs" / name)
    edit_record(mine, lambda run: run["base_model"].update(name="distilroberta-base"))
    assert "has other base model" in refused("report.py", "--runs", tmp_path / "runs", "--out", out, "--publish")
    assert contents(out) == contents(CPU)


def test_missing_runs_and_seeds_are_named(tmp_path):
    for name in ("hypothesis-mnli.42", "ngrams-partial-mnli.42", "ngrams-partial-snli.42"):
        local_copy(name, tmp_path / "runs")
    expected = ["--expect", "hypothesis-mnli.42", "hypothesis-mnli.21"]
    said = ok("report.py", "--runs", tmp_path / "runs", *expected, "--out", tmp_path)
    assert said.count("Table 1: ") == 1 and "Still to be run" in said
    rows = (tmp_path / "tables/k-table-1.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert ["missing" in row for row in rows] == [False, False, True]
    page = (tmp_path / "kavumba.md").read_text(encoding="utf-8")
    assert "has 1 seed, and" in page and "`curve` was **not run**" in page
    (tmp_path / "README.md").write_text("mine")
    assert "not an earlier report" in refused("report.py", "--runs", tmp_path, "--out", tmp_path)


def edit_record(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


@pytest.mark.parametrize("difference", ["none", "ids", "checksum", "steps", "base model", "code"])
def test_unlike_seeds_are_never_averaged(tmp_path, difference):
    prefix = "x" if difference == "ids" else ""
    first = local_copy("prompt-mnli.42", tmp_path)
    other = local_copy("prompt-mnli.21", tmp_path, lambda line: line | {"id": prefix + line["id"]})
    changes = {
        "checksum": lambda run: run["data"].update({"corpora/hans/test.jsonl": "other"}),
        "steps": lambda run: run["settings"].update(steps=7),
        "base model": lambda run: run["base_model"].update(revision="other"),
        "code": lambda run: run.update(code="edited"),
    }
    edit_record(other, changes.get(difference, str))
    os.utime(other, (0, 0))
    for any_code in (False, True):
        results = Results(tmp_path, [first.name], any_code)
        is_averaged = difference == "none" or (difference == "code" and any_code)
        assert list(results.scored("prompt-mnli", "hans-test")) == ([first, other] if is_averaged else [first])
        assert list(results.left_out) == ([] if is_averaged else [other.name])


def test_a_zero_shot_control_of_another_base_model_is_left_out(tmp_path):
    local_copy("prompt-mnli.42", tmp_path)
    control = local_copy("zero-shot-nli.42", tmp_path)

    def controls():
        results = Results(tmp_path)
        tables = list(kavumba.figure_2a(results))
        return [row[1] == "missing" for row in [*tables[1].rows, tables[2].rows[0]]], list(results.left_out)

    assert controls() == ([False] * 3, [])
    edit_record(control, lambda run: run["base_model"].update(name="distilroberta-base"))
    assert controls() == ([True] * 3, [control.name])


def test_the_papers_template_is_used_where_the_scale_has_it():
    assert [kavumba.nli_prompts(Results(ROOT / f"results/{scale}/runs"), "mnli") for scale in ("cpu", "paper")] == [
        "prompt-mnli",
        "printed-mnli",
    ]


def copa_verdicts(runs):
    local_copy("copa-32-plain.42", runs)
    return [part.verdict for part in kavumba.table_2(Results(runs)) if isinstance(part, Claim)]


@pytest.mark.parametrize(("third", "is_tested"), [(62, True), (61, False)])
def test_copas_verdict_needs_three_shuffled_models_that_learnt(tmp_path, third, is_tested):
    for seed, dev in zip((13, 21, 42), (70, 70, third), strict=True):
        wrong_on = {13: "1", 21: "2", 42: "123456789"}[seed]  # the last digits of the ids

        def vote(line, wrong_on=wrong_on):
            other = "choice1" if line["label"] == "choice2" else "choice2"
            return line | {"prediction": other if line["id"][-1] in wrong_on + "0" else line["label"]}

        folder = local_copy(f"shuffled-copa.{seed}", tmp_path, vote)
        edit_record(folder, lambda run, dev=dev: run["metrics"]["dev"].update(accuracy=dev))
    assert [verdict != "not tested" for verdict in copa_verdicts(tmp_path)] == [is_tested, is_tested]
    assert splits.CueSplit(Results(tmp_path), "copa-32-*", "copa-test", "shuffled-copa").cue.mean() == 0.7


def test_copa_is_not_tested_if_every_item_has_cues(tmp_path):
    for seed in (13, 21, 42):
        local_copy(f"shuffled-copa.{seed}", tmp_path, lambda line: line | {"prediction": line["label"]})
    assert copa_verdicts(tmp_path) == ["not tested"] * 2


def test_a_verdict_follows_its_interval():
    numbers = Number(5, None, 1, 9), Number(5, None, -1, 9), Number(-5, None, -9, -1), None
    verdicts = ["reproduced", "inconclusive", "not reproduced", "not tested"]
    assert [Claim("", None, x, low=0).verdict for x in numbers] == verdicts
    assert [Claim("", None, x, high=0).verdict for x in numbers[:3]] == verdicts[2::-1]
    assert Claim("", None, numbers[0], low=10).verdict == "not reproduced"
    assert Claim("", None, numbers[0], low=0, is_testable=False).verdict == "not tested"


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


@pytest.mark.parametrize("lean", [0, 20])  # at 20 it always says entailment, so its accuracies show nothing
def test_the_shuffled_auc_tells_a_bag_of_words_from_a_model_that_needs_the_order(lean):
    rng = np.random.default_rng(0)
    assert hans.auc_above_halfway(hans_models(rng, 2, lean), hans_models(rng, 2, lean)).above(0)
    assert hans.auc_above_halfway(hans_models(rng, 2, lean), hans_models(rng, 0, lean)).below(0)


def test_a_moved_threshold_matches_the_rate_of_entailment_and_keeps_the_auc():
    rng = np.random.default_rng(0)
    untuned, tuned = hans_models(rng, 1, 0)[0], hans_models(rng, 1, 1)[:1]
    moved = hans.moved_threshold(untuned, tuned)
    assert hans.two_way(moved[0]).count("entailment") == hans.two_way(tuned[0]).count("entailment")
    assert hans.hans_auc(moved) == hans.hans_auc([untuned])
    area = stats.mean_placement(hans.placements(moved), hans.entailed(untuned))
    assert area.value == pytest.approx(hans.hans_auc(moved).value)


def test_publishing_neither_replaces_nor_pools_runs_of_other_code(tmp_path):
    out = shutil.copytree(CPU, tmp_path / "out")
    publish = ["report.py", "--runs", tmp_path / "runs", "--out", out, "--publish"]
    mine = local_copy("full-snli.13", tmp_path / "runs")
    edit_record(mine, lambda run: run.update(code="edited"))
    assert "has other code" in refused(*publish)
    mine.rename(mine.with_suffix(".87"))
    local_copy("full-snli.13", tmp_path / "runs").rename(mine.with_suffix(".100"))
    assert "has other code" in refused(*publish) and contents(out) == contents(CPU)
    ok(*publish, "--any-code")


def test_of_seeds_from_two_versions_of_the_code_the_newest_are_shown(tmp_path):
    old, new = (local_copy(f"prompt-mnli.{seed}", tmp_path) for seed in (13, 42))
    edit_record(new, lambda run: run.update(code="edited"))
    os.utime(old, (0, 0))
    assert Results(tmp_path).runs("prompt-mnli") == [new]


def test_the_page_says_which_runs_the_present_code_did_not_make(corpora, tmp_path):
    flags = ["--task", "snli", "--model", "ngrams", "--data-dir", corpora]
    spawn("train_head.py", *flags, "--out", tmp_path / "runs/fresh.1")
    local_copy("full-snli.13", tmp_path / "runs")
    ok("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")
    assert "since these runs were made: full-snli.13." in pages(tmp_path / "out")["README.md"]


def test_a_few_runs_give_the_results_that_they_can(tmp_path):
    for name in ("copa-32-plain.42", "full-dsnli.13", "partial-dsnli.13"):
        local_copy(name, tmp_path / "runs")
    other = shutil.copytree(tmp_path / "runs/full-dsnli.13", tmp_path / "runs/full-dsnli.21")
    put(other / "predictions/dev.jsonl", jsonl(other / "predictions/dev.jsonl")[:99])  # as with another --dev-limit
    edit_record(other, lambda run: run["metrics"]["dev"].update(n=99))
    said = ok("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")
    assert "Figure 2: on δ-SNLI" in said and "Table 3: with 32 examples" in said
    put(tmp_path / "data/snli/train.jsonl", [{}] * 7)
    none = ["--runs", tmp_path / "none", "--expect", "curve.42", "--data-dir", tmp_path / "data"]
    assert re.search(r"train +\| +7 ", ok("report.py", *none, "--out", tmp_path / "out", "--show", "s-table-4"))
