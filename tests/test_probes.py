"""The analyses of prediction files, on cases small enough to work out by hand, and against scipy and scikit-learn."""

import csv
import gzip
import math

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import scipy.stats
import sklearn.metrics
from conftest import ROOT, jsonl, ok, put, refused, spawn, tables

from analysis import edits, gaps, stats
from data.tasks import Row
from extras.audit.evidence import binomial_tail

RNG = np.random.default_rng(0)


def predictions(path, answers, gold="aaaabbbb", confidence=0.8):
    def line(n, answer):
        probs = {x: confidence if x == answer else 1 - confidence for x in "ab" if confidence}
        return {"id": str(n), "label": gold[n], "prediction": answer} | ({"probs": probs} if confidence else {})

    return put(path, [line(n, answer) for n, answer in enumerate(answers)][::-1])  # never joined by position


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (21, 50), (50, 50), (700, 1000)])
def test_a_proportions_interval_is_wilsons(hits, n):
    ours, theirs = (
        stats.accuracy_with_ci(np.arange(n)[None] < hits),
        scipy.stats.binomtest(hits, n).proportion_ci(method="wilson"),
    )
    assert (ours.low, ours.high) == pytest.approx((100 * theirs.low, 100 * theirs.high))


def test_intervals_of_differences():
    a, b = RNG.random((1, 3000)) < 0.7, RNG.random((1, 2000)) < 0.6
    for ours, test in [
        (stats.difference(a, b), scipy.stats.ttest_ind(a[0] * 1.0, b[0] * 1.0, equal_var=False)),
        (stats.paired(a[:, :2000] * 1.0 - b), scipy.stats.ttest_rel(a[0, :2000] * 1.0, b[0] * 1.0)),
    ]:
        assert (ours.low, ours.high) == pytest.approx(100 * np.array(test.confidence_interval()), abs=0.03)
    steady, unsteady = (
        stats.accuracy_with_ci(np.arange(1000) < np.array(x)[:, None]) for x in ([500, 500], [300, 700])
    )
    assert unsteady.low < steady.low - 10  # seeds that disagree widen it


def test_two_seeds_that_disagree_give_no_impossible_interval():
    changes = np.array([[0.6] * 100, [-0.2] * 100])  # Student's t alone would give 20 ± 508
    first_half = np.arange(100) < 50
    for change in (
        stats.paired(changes),
        stats.mean_placement(changes, first_half),
        stats.with_two_groups(20, 0, np.array([30.0]), np.array([90.0, 10.0])),
    ):
        assert (change.low, change.value, change.high) == pytest.approx((-100, 20, 100))
    tuned = np.array([first_half, np.ones(100)])  # gaps of 100 and 0
    assert str(stats.change_in_gap(tuned - 1, first_half)) == "50.0 [-200.0, 200.0]"


def test_auc_kappa_and_temperature():
    scores, positive = RNG.integers(9, size=300), RNG.random(300) < 0.4
    assert 100 * stats.placements(scores + positive, positive)[positive].mean() == pytest.approx(
        100 * sklearn.metrics.roc_auc_score(positive, scores + positive)
    )
    a = RNG.choice(list("xyz"), 200).tolist()
    b = a[:120] + RNG.choice(list("xy"), 80).tolist()
    assert edits.agreement_cells(a, b)[-1].value == pytest.approx(sklearn.metrics.cohen_kappa_score(a, b))
    gold = RNG.integers(3, size=400)
    logits = 4 * RNG.normal(size=(400, 3)) + 5 * np.eye(3)[gold]
    best = scipy.optimize.minimize_scalar(
        lambda t: sklearn.metrics.log_loss(gold, scipy.special.softmax(logits / t, 1)), bounds=(0.1, 20)
    )
    assert stats.fit_temperature(logits, gold) == pytest.approx(best.x, rel=1e-4)


@pytest.mark.parametrize(("right_in_1000", "expected"), [((700, 800), True), ((500, 800), False)])
def test_two_seeds_that_each_beat_the_majority_have_learnt(right_in_1000, expected):
    labels = "ab" * 500
    seeds = [
        [Row({"label": label, "prediction": label if k < count else "c"}) for k, label in enumerate(labels)]
        for count in right_in_1000
    ]
    assert gaps.beats_majority(seeds) == expected


def test_a_gap_between_two_shares_stays_within_100_points():
    always, sometimes = np.ones((2, 100), bool), np.arange(100) < np.array([[1], [40]])
    gap = stats.difference(always, sometimes)
    assert (gap.low, gap.high) == (-100, 100)


def test_hans_takes_the_three_way_argmax_first(tmp_path):
    close = {"entailment": 0.4, "neutral": 0.3, "contradiction": 0.3}
    sure = {"entailment": 0.1, "neutral": 0.8, "contradiction": 0.1}
    cases = [("entailment", close), ("non-entailment", close), ("non-entailment", sure), ("non-entailment", sure)]
    lines = [{"id": str(n), "label": x, "prediction": max(p, key=p.get), "probs": p} for n, (x, p) in enumerate(cases)]
    (row,) = tables("eval_hans.py", tmp_path, "--predictions", put(tmp_path / "p.jsonl", lines))[0]
    assert [row[key]["value"] for key in ("entailed", "non-entailed", "AUC")] == pytest.approx([100, 200 / 3, 250 / 3])
    data = put(
        tmp_path / "d.jsonl", [{"id": str(n), "premise": "p", "hypothesis": "h", "label": "entailment"} for n in (0, 9)]
    )
    assert "lacks 1 of 2 ids, such as '9'" in refused(
        "eval_hans.py", "--predictions", tmp_path / "p.jsonl", "--data", data
    )


def test_gap_and_split_follow_the_vote_and_state_ties(tmp_path):
    votes = ["--partial", predictions(tmp_path / "1.jsonl", "aaabbbaa"), predictions(tmp_path / "2.jsonl", "aabbbaaa")]
    models = [
        "--predictions",
        predictions(tmp_path / "3.jsonl", "aabbbaab"),
        predictions(tmp_path / "4.jsonl", "abbbbaab"),
    ]
    rows = tables("probe_partial.py", tmp_path, "gap", *votes, *models)[0]
    assert [(row["n"], row["accuracy"]["value"]) for row in rows] == [(3, pytest.approx(250 / 3)), (5, 20), (8, 43.75)]
    assert rows[0]["accuracy"]["sd"] == pytest.approx(100 / 3 / math.sqrt(2)) and rows[0]["label mix"] == "a 67%, b 33%"
    done = spawn("-X", "importtime", "probe_partial.py", "gap", *votes, *models)
    assert "2 tied votes" in done.stdout and "at chance" in done.stdout and "torch" not in done.stderr
    data = put(tmp_path / "d.jsonl", [{"id": str(n), "label": x, "kind": "easy"} for n, x in enumerate("aaaabbbb")])
    ok("probe_partial.py", "split", *votes, "--data", data, "--out", tmp_path)
    assert [row["id"] for row in jsonl(tmp_path / "with_cues.jsonl")] == ["0", "1", "4"]
    said = ok("probe_partial.py", "gap", "--field", "kind", "--data", data, *models)
    assert "'the rest' is empty" in said and "nan" not in said


def test_files_that_do_not_match_are_refused(tmp_path):
    good = predictions(tmp_path / "good.jsonl", "aaaabbbb")
    for bad, cause in [
        (predictions(tmp_path / "1.jsonl", "aaaab"), "lacks 3 of 8 ids"),
        (predictions(tmp_path / "2.jsonl", "aaaabbbb", gold="baaabbbb"), "gold label of '0'"),
        (predictions(tmp_path / "3.jsonl", "00001111", confidence=None), "--label-map"),
        (put(tmp_path / "4.jsonl", [x | {"probs": {"a": 0.5, "c": 0.5}} for x in jsonl(good)]), "but not"),
        (put(tmp_path / "5.jsonl", [x | {"logits": [1, 2]} for x in jsonl(good)]), "must map each label's name"),
    ]:
        assert cause in refused("probe_partial.py", "gap", "--partial", good, "--predictions", bad)
    bare = predictions(tmp_path / "6.jsonl", "aaaabbbb", confidence=None)
    assert "needs `logits`" in refused(
        "probe_partial.py", "shift", "--partial", good, "--predictions", bare, "--no-calibration"
    )
    assert "development" in refused("probe_partial.py", "shift", "--partial", good, "--predictions", good)


def test_shift_calibrates_on_the_development_predictions(tmp_path):
    for run, answers in (("partial", "aabbbbaa"), ("full", "ababbbba")):
        predictions(tmp_path / run / "test.jsonl", answers, confidence=0.99)
    predictions(tmp_path / "partial/dev.jsonl", "aaabbbba", confidence=0.99)  # right 75% of the time
    predictions(tmp_path / "full/dev.jsonl", "aaaabbba", confidence=0.99)  # 87.5%
    flags = ["shift", "--partial", tmp_path / "partial/test.jsonl", "--predictions", tmp_path / "full/test.jsonl"]
    rows = tables("probe_partial.py", tmp_path, *flags, "--figure", tmp_path / "f.png")[0]
    assert [row["n"] for row in rows] == [3, 2, 1, 2, 8] and (tmp_path / "f.png").stat().st_size > 5000
    assert (rows[0]["partial confidence"], rows[0]["full confidence"]) == pytest.approx((75, 87.5), abs=0.01)
    without = (
        "import sys, runpy; sys.modules['matplotlib'] = None; runpy.run_path('probe_partial.py', run_name='__main__')"
    )
    done = spawn("-c", without, *flags, "--figure", tmp_path / "g.png")
    assert "both right" in done.stdout and done.stderr == "figures are skipped; pip install matplotlib to get them\n"


def test_edits_of_an_outside_model(tmp_path):
    edits = [
        {"id": str(n), "label": new, "original": {"id": f"o{n}", "label": old}}
        for n, (old, new) in enumerate(["ab", "ab", "ba"])
    ]
    flags = [
        "edits",
        "--data",
        put(tmp_path / "d.jsonl", edits),
        "--predictions",
        predictions(tmp_path / "p.jsonl", "baa", "bba", None),
    ]
    assert "no prediction for its original, 'o0'" in refused("probe_partial.py", *flags)
    before = put(tmp_path / "o.jsonl", [{"id": f"o{n}", "prediction": x} for n, x in enumerate("bab")])
    (rows,) = tables("probe_partial.py", tmp_path, *flags, "--originals", before)
    cells = [[row[key]["value"] for key in ("accuracy", "before the edit", "right both times")] for row in rows[:2]]
    assert cells == [[50, 50, 0], [100, 100, 100]]
    put(before, [line | {"label": "b"} for line in jsonl(before)])
    assert "the gold label of 'o0' is 'a'" in refused("probe_partial.py", *flags, "--originals", before)


def test_predictions_for_other_rows_are_refused(tmp_path):
    data = put(tmp_path / "d.jsonl", [{"id": n, "label": x, "subset": "easy"} for n, x in enumerate("aaabbbbb")])
    flags = ["gap", "--field", "subset", "--data", data, "--predictions", predictions(tmp_path / "p.jsonl", "aaaabbbb")]
    assert "the gold label of '3' is 'b'" in refused("probe_partial.py", *flags)


@pytest.mark.parametrize(
    "command",
    [
        "eval_hans.py --brief --shuffle-words --predictions prompt-mnli.42/hans-test",
        "probe_partial.py shift --partial partial-snli.13/snli-test --predictions full-snli.13/snli-test",
        "probe_partial.py edits --predictions full-snli.13/snli-edited",
    ],
)
def test_an_archived_run_gives_the_tables_of_a_plain_one(tmp_path, command):
    script, *words = command.split()
    gzipped, plain = list(words), list(words)
    for n, word in enumerate(words):
        if "/" in word:
            run, name = word.split("/")
            gzipped[n] = ROOT / "results/cpu/runs" / run / "predictions" / f"{name}.jsonl.gz"
            plain[n] = tmp_path / run / "predictions" / f"{name}.jsonl"
            plain[n].parent.mkdir(parents=True)
            for path in gzipped[n].parent.iterdir():
                plain[n].with_name(path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    ours, expected = (tables(script, tmp_path, *flags) for flags in (gzipped, plain))
    assert ours[:-1] == expected[:-1] and list(ours[-1][0].values())[1:] == list(expected[-1][0].values())[1:]


def test_a_sheet_is_balanced_keeps_formulas_as_text_and_reads_back(tiny, corpora, tmp_path):
    rows = [row | {"premise": "=1+1 " + row["premise"]} for row in jsonl(corpora / "snli/test.jsonl")]
    hits = [{"id": row["id"], "prediction": row["label"] if n < 30 else "neutral"} for n, row in enumerate(rows)]
    sheet = tmp_path / "sheet.csv"
    flags = [
        "pick",
        "--data",
        put(tmp_path / "d.jsonl", rows),
        "--partial",
        put(tmp_path / "p.jsonl", hits),
        "--out",
        sheet,
    ]
    assert [row["n"] for row in tables("probe_partial.py", tmp_path, *flags)[0]] == [5] * 6
    assert "exists" in refused("probe_partial.py", *flags)
    lines = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    right = {hit["id"] for hit, row in zip(hits, rows, strict=True) if hit["prediction"] == row["label"]}
    assert len({line["original_id"] for line in lines} & right) == 30 and all(
        x["premise"].startswith("'=1") for x in lines
    )
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, lines[0], delimiter=";")
        writer.writeheader()
        writer.writerows([line | {"edited_premise": "The baker left."} for line in lines[:24]] + lines[24:])
    assert "skipped 6 lines" in ok(
        "predict.py", "--model", tiny / "classifier", "--data", sheet, "--out", tmp_path / "e.jsonl"
    )
    flags = ["edits", "--data", sheet, "--predictions", tmp_path / "e.jsonl", "--ternary", tmp_path / "t.png"]
    assert tables("probe_partial.py", tmp_path, *flags)[0][-1]["n"] == 24 and (tmp_path / "t.png").exists()


def test_agreement(tmp_path):
    data = put(
        tmp_path / "d.jsonl",
        [{"label": a, "second_label": b} for a, b in zip("aabba", ["a", "b", "b", "B ", ""], strict=True)],
    )
    assert tables("probe_partial.py", tmp_path, "agreement", "--data", data)[0] == [
        {"n": 4, "agreement": 75, "by chance": 50, "kappa": {"value": 0.5}}
    ]
    assert "undefined" in ok(
        "probe_partial.py", "agreement", "--data", put(data, [{"label": "a", "second_label": "a"}])
    )


@pytest.mark.parametrize(("hits", "n", "p"), [(15, 15, 0.01), (12, 80, 0.05), (5200, 10000, 0.5)])
def test_the_binomial_tail_is_exact(hits, n, p):
    assert binomial_tail(hits / n, n, p) == pytest.approx(scipy.stats.binom.sf(hits - 1, n, p))


@pytest.mark.parametrize("labels", [2, 3])
def test_a_label_noise_gap_is_that_of_a_simulation(labels):
    rng, n = np.random.default_rng(0), 400_000
    truth = rng.integers(labels, size=n)

    def sometimes_wrong(share):
        return np.where(rng.random(n) < share, (truth + rng.integers(1, labels, n)) % labels, truth)

    splitter, gold = sometimes_wrong(0.3), sometimes_wrong(0.05)
    cue, is_right = splitter == gold, truth == gold
    simulated = 100 * (is_right[cue].mean() - is_right[~cue].mean())
    assert gaps.label_noise_gap(splitter == truth, labels) == pytest.approx(simulated, abs=0.3)


def test_hans_auc_ranks_by_the_probability_of_entailment(tmp_path):
    rng, labels = np.random.default_rng(0), ["neutral", "entailment", "contradiction"]
    entailed = np.arange(200) % 2 == 0
    scores = rng.normal(size=(200, 3)) + 3 * rng.normal(size=(200, 1)) + np.outer(entailed, [0, 1, 0])
    lines = [
        {"id": n, "label": "entailment" if entailed[n] else "non-entailment", "prediction": labels[row.argmax()]}
        | {"logits": dict(zip(labels, row, strict=True))}
        for n, row in enumerate(scores)
    ]
    (table,) = tables("eval_hans.py", tmp_path, "--brief", "--predictions", put(tmp_path / "p.jsonl", lines))
    probability = np.exp(scores[:, 1]) / np.exp(scores).sum(1)
    assert table[0]["HANS: AUC"]["value"] == pytest.approx(100 * sklearn.metrics.roc_auc_score(entailed, probability))


def test_confidence_after_an_edit_is_in_the_old_label(tmp_path):
    old = {"id": "o", "label": "a", "prediction": "a", "probs": {"a": 0.8, "b": 0.15, "c": 0.05}}
    new = {"label": "b", "prediction": "b", "probs": {"a": 0.3, "b": 0.6, "c": 0.1}, "original": old}
    edits = put(tmp_path / "p.jsonl", [new | {"id": n} for n in range(3)])
    (row,) = tables("probe_partial.py", tmp_path, "edits", "--predictions", edits, "--no-calibration")[1]
    assert [row[key]["value"] for key in ("before", "after", "change")] == pytest.approx([80, 30, -50])
