"""The audit on data whose truth is known, because it is planted here."""

import json
import random
import re
import shlex

import pytest
from conftest import call, jsonl, ok, put, refused

from benchmarks.audit_rates import make_rows as planted_rows

FIELDS = ["--context", "context", "--target", "target"]
VOCABULARY = [f"w{n}" for n in range(150)]
CUES = {"a": "zork", "b": "blip", "c": "quux"}


def make_rows(seed, labels="ab", n=1500, cue_rate=0.0, weights=None, per_context=1, label_by_context=False):
    """Random words. `cue_rate` of the targets have a cue word, which is the gold label's 4 times in 5."""
    rng, rows = random.Random(seed), []
    for number in range(n):
        if number % per_context == 0:
            context, shared = " ".join(rng.choices(VOCABULARY, k=8)), rng.choices(labels, weights)[0]
        label, cue = shared if label_by_context else rng.choices(labels, weights)[0], None
        if rng.random() < cue_rate:
            cue = label if rng.random() < 0.8 else rng.choice(labels.replace(label, ""))
        target = " ".join([*rng.choices(VOCABULARY, k=rng.randint(3, 7)), CUES[cue] if cue else rng.choice(VOCABULARY)])
        rows.append({"id": f"{seed}-{number}", "context": context, "target": target, "label": label, "cue": cue})
    return rows


def audit(folder, train, test=None, *flags):
    files = [
        "--train",
        put(folder / "train.jsonl", train),
        *(["--test", put(folder / "test.jsonl", test)] if test else []),
    ]
    ok("audit.py", *files, *FIELDS, *flags, "--out", folder / "out")
    return json.loads((folder / "out/audit.json").read_text(encoding="utf-8"))


def test_a_planted_cue_is_named_and_a_users_text_stays_text(tmp_path):
    rows = [row | {"target": "<b>|[x](y)$\\z$ " + row["target"]} for row in make_rows(0, cue_rate=0.4, per_context=3)]
    result = audit(tmp_path, rows)
    assert (result["data_has_shortcuts"], result["model_relies_on_them"]) == ("yes", "untested")
    assert {(cue["text"], cue["label"]) for cue in result["cues"] if cue["holds"]} == {("zork", "a"), ("blip", "b")}
    report = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    assert "zork" in report[:900] and "<b>" not in report and r"\<b\>\|\[x\](y)\$\\z\$" in report
    sides = [{row["context"] for row in jsonl(tmp_path / f"out/probes/{name}.jsonl")} for name in ("train", "test")]
    assert not sides[0] & sides[1] and len(sides[1]) == 100 and (tmp_path / "out/figures/cues.svg").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"labels": "abc"},
        {"weights": (9, 1)},
        {"per_context": 8, "label_by_context": True},
        {"per_context": 6, "label_by_context": True, "weights": (6, 1)},
    ],
)
def test_random_labels_seldom_get_yes(tmp_path, no_figures, options):
    answers = []
    for seed in range(20):
        rows = make_rows(seed, n=900, **options)
        random.Random(seed).shuffle(rows)  # so train and test share their contexts
        answers.append(audit(tmp_path, rows[:600], rows[600:])["data_has_shortcuts"])
    assert answers.count("yes") <= 1


def other(rng, labels, label):
    return rng.choice(labels.replace(label, ""))


MODELS = {
    "follows the cue": ("yes", lambda rng, labels, row: row["cue"] or row["label"]),
    "follows it half the time": ("yes", lambda rng, labels, row: rng.random() < 0.5 and row["cue"] or row["label"]),
    "uses the context": ("none_found", lambda rng, labels, row: row["label"]),
    "is blind and often wrong": (
        "",
        lambda rng, labels, row: row["label"] if rng.random() < 0.55 else other(rng, labels, row["label"]),
    ),
    "is blind and favours a label": ("", lambda rng, labels, row: row["label"] if rng.random() < 0.4 else "a"),
}


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize("model", MODELS)
def test_only_a_model_that_follows_the_cue_gets_yes(tmp_path, no_figures, labels, model):
    (expected, answer), rng = MODELS[model], random.Random(0)
    train, test = (make_rows(seed, labels, cue_rate=0.5) for seed in (1, 2))
    lines = put(tmp_path / "p.jsonl", [{"id": row["id"], "prediction": answer(rng, labels, row)} for row in test])
    verdict = audit(tmp_path, train, test, "--predictions", lines)["model_relies_on_them"]
    assert verdict == expected if expected else verdict in ("none_found", "unclear")


@pytest.mark.parametrize(("field", "expected"), [("cue", "yes"), ("label", "none_found")])
def test_with_a_cue_in_every_row_the_other_cues_rows_are_the_controls(tmp_path, no_figures, field, expected):
    train, test = make_rows(1, cue_rate=1), make_rows(2, cue_rate=1)
    lines = put(tmp_path / "p.jsonl", [{"id": row["id"], "prediction": row[field]} for row in test])
    assert audit(tmp_path, train, test, "--predictions", lines)["model_relies_on_them"] == expected


def test_failing_on_the_misleading_rows_is_not_following_the_cue(tmp_path, no_figures):
    train, test, rng = make_rows(1, "abc", cue_rate=0.5), make_rows(2, "abc", cue_rate=0.5), random.Random(0)
    answers = [row["label"] if row["cue"] in (None, row["label"]) else other(rng, "abc", row["label"]) for row in test]
    lines = put(
        tmp_path / "p.jsonl", [{"id": row["id"], "prediction": x} for row, x in zip(test, answers, strict=True)]
    )
    assert audit(tmp_path, train, test, "--predictions", lines)["model_relies_on_them"] != "yes"


def test_an_outside_model_gets_the_answers_of_the_same_model_run_inside(tmp_path, no_figures):
    train, test, run = make_rows(1, cue_rate=0.5), make_rows(2, cue_rate=0.5), tmp_path / "run"
    audit(tmp_path, train, test)
    (tmp_path / "out/edit_sheet.csv").write_text("filled in")
    flags = ["--input", "partial", "--model", "ngrams", "--out", run]
    ok("train_head.py", "--train", tmp_path / "train.jsonl", *FIELDS, *flags)
    for probe in (tmp_path / "out/probes").iterdir():
        ok("predict.py", "--model", run, "--data", probe, "--out", tmp_path / "back" / probe.name)
    outside = audit(tmp_path, train, test, "--predictions", f"mine={tmp_path / 'back'}")
    assert outside["models"] == audit(tmp_path, train, test, "--model", f"mine={run}")["models"]
    assert sorted(outside["relied_on"]) == ['"blip" in the target', '"zork" in the target']
    assert outside["model_uses_context"] == "no"
    same = {row["change"]: row["same prediction"]["value"] for row in outside["tables"][-3]["rows"]}
    assert same["context removed"] == same["another example's context"] == 100
    assert (tmp_path / "out/edit_sheet.csv").read_text() == "filled in"


def test_leaks_are_counted_and_little_data_is_unclear(tmp_path, no_figures):
    rows = make_rows(0, n=12)
    flipped = rows[0] | {"id": "x", "label": "b" if rows[0]["label"] == "a" else "a"}
    result = audit(tmp_path, [*rows[:8], flipped], [*rows[7:], rows[1] | {"target": "new"}])
    counts = [(row["train"], row["test"]) for row in result["tables"][-1]["rows"]]
    assert counts == [(9, 6), (8, 6), (8, 6), (8, 6), (1, 0)] and "1 of the 6 test rows" in result["warnings"][0]
    assert result["data_has_shortcuts"] == "unclear"
    flags = ["--train", tmp_path / "train.jsonl", *FIELDS, "--out", tmp_path / "new"]
    assert "u.jsonl:1: the label 'z'" in refused(
        "audit.py", *flags, "--test", put(tmp_path / "u.jsonl", [rows[0] | {"label": "z"}])
    )
    assert "not an audit's" in refused("audit.py", *flags[:-1], put(tmp_path / "mine/report.md", []).parent)


def test_fail_if_ends_with_its_own_status_after_the_report_is_written(tmp_path, no_figures):
    rows = [row | {"llm": row["label"].upper() + "."} for row in make_rows(0, cue_rate=0.5)]
    flags = [
        "--train",
        put(tmp_path / "t.jsonl", rows),
        *FIELDS,
        "--prediction-column",
        "llm",
        "--out",
        tmp_path / "out",
    ]
    assert call("audit.py", *flags, "--fail-if", "data")[0] == 3 and (tmp_path / "out/report.html").exists()
    assert "| none_found |" in ok("audit.py", *flags, "--fail-if", "model")
    put(tmp_path / "t.jsonl", [row | {"llm": row["cue"] or row["label"]} for row in rows])
    assert call("audit.py", *flags, "--fail-if", "model")[0] == 3
    put(tmp_path / "t.jsonl", rows[:900] + [row | {"llm": None} for row in rows[900:]])
    assert call("audit.py", *flags, "--fail-if", "model")[0] == 4


def test_from_audit_to_verdict_with_the_commands_that_it_prints(tmp_path, no_figures, monkeypatch):
    def rows(seed, reliability):
        """The context holds the answer, but only faintly beside the cue."""
        rng, made = random.Random(seed), planted_rows(seed, "ab", 1500, reliability)
        return [row | {"context": f"{row['context']} {row['label']}{rng.randrange(150)}"} for row in made]

    monkeypatch.chdir(tmp_path)
    train, test = put(tmp_path / "train.jsonl", rows(0, 0.95)), put(tmp_path / "test.jsonl", rows(1, None))
    ok("train_head.py", "--train", train, *FIELDS, "--model", "ngrams", "--out", "old")
    said = ok("audit.py", "--train", train, "--test", test, *FIELDS, "--model", "old", "--out", "out")
    assert re.search('follows "(zork|blip)"', said)
    said = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    commands = [shlex.split(line)[1:] for line in said.splitlines() if line.startswith("    python ")]
    for command in commands[:2]:
        ok(*command, "--model", "ngrams")
    at = commands[1].index("--cue")
    assert set(commands[1][at + 1 : at + 3]) == {"zork", "blip"} and ok(*commands[2]).endswith("verdict: better\n")
    ok(*commands[1][:at], "--bias", "out/bias.jsonl", *commands[1][at + 3 :], "--model", "ngrams", "--set-aside")
    assert ok(*commands[2]).endswith("verdict: better\n")


def test_two_way_gold_labels_take_a_three_way_model(prompt_run, corpora, tmp_path, no_figures):
    hans, fields = corpora / "hans/test.jsonl", ["--context", "premise", "--target", "hypothesis"]
    for files in (["--train", hans], ["--train", corpora / "mnli/train.jsonl", "--test", hans]):
        ok("audit.py", *files, *fields, "--model", prompt_run, "--max-rows", 300, "--out", tmp_path)
        result = json.loads((tmp_path / "audit.json").read_text())
        asked = {row["id"] for row in jsonl(tmp_path / "probes/test.jsonl")}
        lines = [line for line in jsonl(prompt_run / "predictions/hans-test.jsonl") if line["id"] in asked]
        right = [(line["prediction"] == "entailment") == (line["label"] == "entailment") for line in lines]
        assert (result["accuracy"], result["unanswered"]) == (pytest.approx(100 * sum(right) / len(asked)), 0)


def test_the_printed_repair_for_overlap_runs_with_the_users_label_map(tmp_path, no_figures):
    rng, rows = random.Random(0), planted_rows(0, "ab", 1600, None)
    for row in rows:
        overlaps = (row["label"] == "a") == (rng.random() < 0.85)
        row["target"] = " ".join(rng.sample(row["context"].split() if overlaps else VOCABULARY, 5))
        row |= {"label": "ab".index(row["label"]), "llm": "a" if overlaps else "b"}
    train, test = put(tmp_path / "train.jsonl", rows[:1000]), put(tmp_path / "test.jsonl", rows[1000:])
    answers = put(tmp_path / "p.jsonl", [{"id": row["id"], "prediction": row["llm"]} for row in rows[1000:]])
    flags = ["--train", train, "--test", test, *FIELDS, "--label-map", "0=a,1=b", "--predictions", answers]
    ok("audit.py", *flags, "--out", tmp_path / "out")
    said = (tmp_path / "out/report.md").read_text(encoding="utf-8")
    plain, repaired, compare = (shlex.split(line)[1:] for line in said.splitlines() if line.startswith("    python "))
    assert "overlap" in repaired
    ok(*plain, "--model", "ngrams")
    assert float(re.search(r"the bias model gets ([\d.]+)%", ok(*repaired, "--model", "ngrams"))[1]) > 80
    assert jsonl(compare[-1])[0]["logits"].keys() == {"a", "b"} and "verdict: " in ok(*compare)
