"""The remedies, held to their formulas; and `compare`, on cases whose truth is known."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import ROOT, jsonl, ok, put, refused

from data.cli import InputError
from data.plant import TAGS
from data.reader import read_examples
from data.splits import Splits, load_splits
from data.tasks import NLI, TASKS, Row
from extras.remedies.compare import compare
from extras.remedies.counter_shots import counter_shots
from extras.remedies.debias import debias, fit_bias, read_bias
from extras.remedies.shifts import Side
from model import losses
from model.losses import Example, Method, averaged
from running.finetune import training_examples

SNLI = TASKS["snli"]
RUNS = ROOT / "results/cpu/runs"


def test_each_loss_is_its_formula():
    logits, b, y = torch.tensor([[1.0, -2, 0.5], [0, 0.3, 2]]), torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), [0, 1]
    examples = [
        Example((), label, weight=w, bias=tuple(row.log().tolist()))
        for label, w, row in zip(y, (0.5, 3), b, strict=True)
    ]
    p = logits.softmax(1)
    torch.testing.assert_close(losses.cross_entropy(logits, examples), -p[[0, 1], y].log())
    torch.testing.assert_close(losses.hinge(logits, examples), torch.tensor([0.5, 0.7 + 2.7]))
    mean = averaged(losses.cross_entropy, lambda *_: logits)
    unbiased = [replace(example, bias=()) for example in examples]
    torch.testing.assert_close(mean(None, unbiased), -(0.5 * p[0, 0].log() + 3 * p[1, 1].log()) / 2)
    product = (p * b)[[0, 1], y] / (p * b).sum(1)
    torch.testing.assert_close(mean(None, examples), -(0.5 * product[0].log() + 3 * product[1].log()) / 2)


def bias_file(path, rows, belief):
    """`belief(n)` is the probability of row n's gold label."""
    lines = []
    for n, row in enumerate(rows):
        probs = {label: belief(n) if label == row["label"] else (1 - belief(n)) / 2 for label in NLI}
        lines.append({"id": row["id"], "prediction": "neutral", "probs": probs})
    return put(path, lines)


def test_weights_and_dropped_rows_follow_the_bias_model(corpora, tmp_path):
    task, splits = load_splits(SNLI, data_dir=corpora)
    belief = np.linspace(0.1, 0.9, 240)
    file = bias_file(tmp_path / "b.jsonl", splits.train, lambda n: belief[n])
    bias = read_bias(file, splits.train, task)
    np.testing.assert_allclose(debias(splits, task, "reweight", bias).weights, (1 - belief) / 0.5)
    left = debias(splits, task, "drop", bias, drop_share=0.25)
    assert left.train == splits.train[:180]  # the labels take turns, so that is 20 of each


@pytest.mark.parametrize("script", ["train_head.py", "train_prompt.py", "ngrams"])
def test_a_uniform_bias_model_changes_nothing_and_another_does(base, corpora, tmp_path, script):
    rows, flags = jsonl(corpora / "snli/train.jsonl"), [script, "--task", "snli", *base, "--steps", 3, "--lr", 1e-3]
    if script == "ngrams":
        flags = ["train_head.py", "--task", "snli", "--data-dir", corpora, "--model", "ngrams"]

    def logits(name, *more):
        ok(*flags, *more, "--out", tmp_path / name)
        return np.array([list(line["logits"].values()) for line in jsonl(tmp_path / name / "predictions/dev.jsonl")])

    plain = logits("plain")
    uniform = bias_file(tmp_path / "u.jsonl", rows, lambda n: 1 / 3)
    for remedy in ("poe", "reweight"):
        np.testing.assert_allclose(logits(remedy, "--debias", remedy, "--bias", uniform), plain, atol=1e-4)
    for remedy in ("poe", "reweight", "drop"):
        assert np.abs(logits(f"fitted-{remedy}", "--debias", remedy) - plain).max() > 1e-4
    uniform.unlink()
    ok("predict.py", "--model", tmp_path / "poe", "--data", corpora / "snli/test.jsonl", "--out", tmp_path / "p")


@pytest.mark.parametrize("options", [{}, {"kind": "overlap"}, {"cues": ["today"]}])
def test_no_rows_bias_comes_from_a_model_that_saw_its_context(corpora, options):
    rows = read_examples(corpora / "snli/train.jsonl", SNLI)
    rows = [row.replaced({"premise": rows[n - n % 4]["premise"]}) for n, row in enumerate(rows)]
    relabelled = [row.replaced({"label": "neutral"}) if n < 4 else row for n, row in enumerate(rows)]
    before, after = fit_bias(rows, SNLI, **options), fit_bias(relabelled, SNLI, **options)
    assert np.array_equal(before[:4], after[:4]) and not np.array_equal(before, after)


def test_the_overlap_model_sees_overlap_and_nothing_else():
    rows = []
    for n in range(300):
        label, words = NLI[n % 3], [f"a{n}", f"b{n}"]
        rows.append(Row({"premise": " ".join(words), "hypothesis": words[0] if n % 3 == 0 else label, "label": label}))
    belief = np.exp(fit_bias(rows, SNLI, "overlap"))
    assert belief[0::3, 0].min() > 0.9 and belief[1::3, 1].max() < 0.65


def test_added_rows_come_after_sampling(corpora, tmp_path):
    flags = ["--task", "snli", "--data-dir", corpora, "--model", "ngrams", "--train-size", 30, "--debias", "poe"]
    ok("train_head.py", *flags, "--add", corpora / "snli/edited.jsonl", "--out", tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["train_rows"]["used"] == 90 and any("edited" in path for path in run["data"])


def test_what_is_not_supported_is_refused(base, corpora, tmp_path):
    out, train = ["--out", tmp_path / "run"], corpora / "snli/train.jsonl"
    one_text = [
        "train_head.py",
        "--train",
        train,
        "--target",
        "hypothesis",
        "--model",
        "ngrams",
        "--debias",
        "poe",
        *out,
    ]
    assert "--cue" in refused(*one_text)
    assert "no training row" in refused(*one_text, "--cue", "never")
    assert "no line for" in refused(
        *one_text, "--bias", bias_file(tmp_path / "b.jsonl", jsonl(train)[:9], lambda n: 0.5)
    )
    assert "one token each" in refused("train_prompt.py", "--task", "copa", *base, "--debias", "poe", *out)
    assert "are for --debias" in refused("train_head.py", "--task", "snli", *base, "--bias", train, *out)
    assert not (tmp_path / "run").exists()
    ok(*one_text, "--cue", "today")


def lines_of(scores, gold):
    return [
        Row(
            {
                "id": str(n),
                "label": NLI[y],
                "prediction": NLI[x.argmax()],
                "logits": dict(zip(NLI, x.tolist(), strict=True)),
            }
        )
        for n, (x, y) in enumerate(zip(scores, gold, strict=True))
    ]


def verdict_on(seed, skill=1.5, shift=(0, 0, 0), fresh_noise=False, scored=True):
    """The old model has a skill of 1.5, and leans to the first label, which the challenge rows seldom have."""
    rng, sides = np.random.default_rng(seed), []
    for name, rates in {"ordinary": [0.6, 0.2, 0.2], "challenge": [0.1, 0.45, 0.45]}.items():
        gold = rng.choice(3, 300, p=rates)
        noise, other = rng.normal(size=(2, 300, 3)) + [1, 0, 0]
        before = lines_of(noise + 1.5 * np.eye(3)[gold], gold)
        after = lines_of((other if fresh_noise else noise) + skill * np.eye(3)[gold] + shift, gold)
        for line in () if scored else before + after:
            del line["logits"]
        sides.append(Side(name, [before], [after]))
    return compare(sides).verdict


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "no_clear_change"),
        ({"shift": (-1.5, 0, 0)}, "shift_only"),
        ({"shift": (0, 3, -1)}, "shift_only"),
        ({"skill": 2.5}, "better"),
        ({"skill": 0.5}, "worse"),
        ({"skill": 2.5, "scored": False}, "no_control"),
        ({"skill": 0.5, "scored": False}, "worse"),
    ],
)
def test_compare_on_generated_models(change, expected):
    assert {verdict_on(seed, **change) for seed in range(3)} == {expected}


def test_an_equally_good_model_with_another_threshold_is_seldom_better_or_worse():
    verdicts = [verdict_on(seed, shift=(-1.5, 0, 0), fresh_noise=True) for seed in range(20)]
    assert verdicts.count("better") + verdicts.count("worse") <= 1


def test_compare_on_hans_needs_only_the_files(tmp_path):
    def verdict(before, after, *more):
        files = [sorted(RUNS.glob(f"{kind}.*/predictions/hans-test.jsonl.gz")) for kind in (before, after)]
        return ok("probe_partial.py", "compare", "--before", *files[0], "--after", *files[1], *more).splitlines()[-1]

    assert verdict("prompt-mnli", "large-mnli", "--figure", tmp_path / "curve.png") == "verdict: better"
    assert verdict("large-mnli", "prompt-mnli") == "verdict: worse"
    assert verdict("zero-shot-nli", "prompt-mnli") == "verdict: shift_only"
    assert verdict("large-mnli", "large-mnli") == "verdict: no_clear_change"
    assert (tmp_path / "curve.png").exists()


def test_compare_says_that_one_run_a_side_cannot_speak_for_a_recipe():
    files = sorted(RUNS.glob("prompt-mnli.*/predictions/hans-test.jsonl.gz"))
    assert "nothing of their recipes" in ok("probe_partial.py", "compare", "--before", files[0], "--after", files[1])
    assert "recipes" not in ok("probe_partial.py", "compare", "--before", *files[:2], "--after", *files[1:])


def test_half_of_the_counter_shots_go_against_overlap():
    def row(name, label, shared):
        return Row({"id": f"{name}{label}", "premise": "a b", "hypothesis": f"{name} {'a b' * shared}", "label": label})

    ordinary = [row(f"o{n}", label, label == "entailment") for label in NLI for n in range(4)]
    pool = [row(f"p{n}", label, n % 2) for label in NLI for n in range(200)]
    shots = counter_shots(ordinary, pool, 0, against=2)
    assert [("a b" in x["hypothesis"]) == (x["label"] == "entailment") for x in shots] == [True, True, False, False] * 3


@pytest.mark.parametrize(
    ("remedy", "expected"),
    [({"bias": np.array([[4.0, 6.0]])}, 2 * (3 + 10)), ({"weights": np.array([5.0])}, 2 * 5 * 3)],
)
def test_debias_keeps_a_loss_and_weights_of_your_own(remedy, expected):
    def logits(model, examples):
        return torch.tensor([[1.0, 2.0]])

    method = Method(lambda row: Example((), 0, weight=2.0), logits, averaged(lambda x, examples: x.sum(1), logits))
    splits = Splits([Row({})], {}, {}, [], 1, **remedy)
    assert method.loss(None, training_examples(method, splits)) == expected
    with pytest.raises(InputError, match="each example's own loss"):
        training_examples(replace(method, loss=logits), splits)


def test_a_planted_word_names_the_label_except_in_the_challenge_file(tmp_path):
    rows = [{"premise": "p", "hypothesis": "h", "label": NLI[n % 3]} for n in range(3000)]
    for name in ("train", "test"):
        put(tmp_path / f"snli/{name}.jsonl", rows)
    flags = ["data/plant.py", "--data-dir", tmp_path, "--test-size", 3000, "--out", tmp_path]
    ok(*flags)
    for name, expected in {"train": 0.9, "test": 0.9, "challenge": 1 / 3}.items():
        tagged = [row for row in jsonl(tmp_path / f"{name}.jsonl") if row["hypothesis"] != "h"]
        hits = [row["hypothesis"].lower().startswith(TAGS[row["label"]]) for row in tagged]
        assert (len(tagged) / 3000, np.mean(hits)) == pytest.approx((0.8, expected), abs=0.03)
    assert "exists" in refused(*flags)
    ok(*flags, "--overwrite", "--train-size", 9)
    assert len(jsonl(tmp_path / "train.jsonl")) == 9


@pytest.mark.parametrize(
    ("script", "out"),
    [
        ("data/plant", "snli"),
        ("extras/remedies/counter_shots", "mnli/train.jsonl"),
        ("extras/remedies/counter_shots", "mnli/16-42/train.jsonl"),
    ],
)
def test_made_rows_never_replace_the_rows_that_they_are_made_from(corpora, tmp_path, script, out):
    data = shutil.copytree(corpora, tmp_path / "corpora")
    assert "also an input" in refused(f"{script}.py", "--data-dir", data, "--out", data / out, "--overwrite")
