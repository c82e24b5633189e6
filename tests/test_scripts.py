"""The scripts that run models, as a user calls them."""

import json
import os

import pytest
import torch
import transformers
from conftest import ROOT, jsonl, ok, put, reference, refused, spawn, tables

from data.tasks import NLI

SCRIPTS = sorted(path.name for path in ROOT.glob("*.py"))
PAIR = {"premise": "The baker slept.", "hypothesis": "The pilot left."}
ROWS = [PAIR | {"id": f"r{n}", "label": NLI[n % 3]} for n in range(6)]
PROMPT = [
    "--template",
    "{premise}? {mask}, {hypothesis}",
    "--verbalizer",
    "entailment=Yes,neutral=Maybe,contradiction=No",
]


def same_logits(a, b):
    assert [line["id"] for line in a] == [line["id"] for line in b]
    for x, y in zip(a, b, strict=True):
        assert x["logits"] == pytest.approx(y["logits"], abs=1e-4)


@pytest.mark.parametrize("script", SCRIPTS)
def test_help_has_an_example_and_imports_no_torch(script):
    done = spawn("-X", "importtime", script, "--help")
    assert f"python {script} " in done.stdout
    assert not {"torch", "matplotlib"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_a_prompt_run_reloads_and_opens_in_transformers(prompt_run, corpora, tmp_path):
    spawn(
        "predict.py",
        "--model",
        prompt_run,
        "--data",
        corpora / "hans/test.jsonl",
        "--out",
        tmp_path / "p.jsonl",
        "--device",
        "cpu",
    )
    lines, row = jsonl(tmp_path / "p.jsonl"), jsonl(corpora / "hans/test.jsonl")[0]
    same_logits(lines, jsonl(prompt_run / "predictions/hans-test.jsonl"))
    assert lines[0].keys() == {"id", "label", "heuristic", "subcase", "prediction", "logits"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(prompt_run)
    ids = tokenizer.encode(f"{row['premise'][:-2]}?<mask>, t{row['hypothesis'][1:]}", add_special_tokens=False)
    logits = reference(transformers.AutoModelForMaskedLM, prompt_run)(torch.tensor([[0, *ids, 2]])).logits
    words = tokenizer.encode(" Yes Maybe No", add_special_tokens=False)
    assert logits[0, 1 + ids.index(4), words].tolist() == pytest.approx(list(lines[0]["logits"].values()), abs=1e-4)
    run = json.loads((prompt_run / "run.json").read_text())
    assert run["format"] == 1 and [entry["step"] for entry in run["history"]] == [2, 4, 6]
    assert "hans-test non-entailment" in run["history"][0] and (prompt_run / "watch/hans-test-0.jsonl").exists()


def test_one_example_and_the_likeliest_words(prompt_run, tmp_path):
    example = ["--example", "premise=a = b", "hypothesis=c"]
    labels, words = tables("predict.py", tmp_path, "--model", prompt_run, *example, "--top-k", 9999)
    assert [row["label"] for row in labels] == list(NLI)
    assert sum(row["probability"] for row in words) == pytest.approx(100, abs=0.01)
    at_mask = [next(row["probability"] for row in words if row["word"] == f"' {w}'") for w in ("Yes", "Maybe", "No")]
    assert [100 * p / sum(at_mask) for p in at_mask] == pytest.approx([row["probability"] for row in labels], abs=0.01)
    assert "hypothesis='...'" in refused("predict.py", "--model", prompt_run, "--example", "premise=a")


@pytest.mark.parametrize(
    ("script", "task", "flags"),
    [
        ("train_head.py", "dsnli", ["--input", "partial"]),
        ("train_head.py", "snli", ["--input", "shuffled"]),
        ("train_head.py", "copa", ["--input", "shuffled"]),
        ("train_prompt.py", "snli", ["--pattern", "printed"]),
        ("train_prompt.py", "copa", ["--pattern", "quoted", "--decoding", "likeliest-first", "--shots", 8]),
        ("train_prompt.py", "snli", ["--verbalizer", "entailment=Indeed,neutral=Maybe,contradiction=Not so"]),
    ],
)
def test_a_run_remembers_how_it_reads(script, task, flags, base, corpora, tmp_path):
    data, run = corpora / task / "test.jsonl", tmp_path / "run"
    ok(script, "--task", task, *base, *flags, "--steps", 2, "--seed", 7, "--eval", data, "--out", run)
    ok("predict.py", "--model", run, "--data", data, "--out", tmp_path / "p.jsonl", "--device", "cpu")
    same_logits(jsonl(tmp_path / "p.jsonl"), jsonl(run / f"predictions/{task}-test.jsonl"))
    assert jsonl(tmp_path / "p.jsonl")[0]["logits"].keys() == {row["label"] for row in jsonl(data)}


def test_a_head_run_opens_in_transformers_and_seeds_share_their_test_rows(base, corpora, tmp_path):
    data, ids = corpora / "snli/test.jsonl", []
    for seed in (1, 2):
        flags = ["--train-size", 20, "--eval", data, "--eval-limit", 9, "--seed", seed, "--out", tmp_path / str(seed)]
        assert "majority baseline" in ok("train_head.py", "--task", "snli", *base, *flags)
        ids.append([line["id"] for line in jsonl(tmp_path / f"{seed}/predictions/snli-test.jsonl")])
    assert ids[0] == ids[1] and len(ids[0]) == 9
    row = next(row for row in jsonl(data) if row["id"] == ids[0][0])
    model = reference(transformers.AutoModelForSequenceClassification, tmp_path / "2")
    logits = model(
        **transformers.AutoTokenizer.from_pretrained(tmp_path / "2")(
            row["premise"], row["hypothesis"], return_tensors="pt"
        )
    ).logits
    named = dict(zip(model.config.id2label.values(), logits[0].tolist(), strict=True))
    assert named == pytest.approx(jsonl(tmp_path / "2/predictions/snli-test.jsonl")[0]["logits"], abs=1e-4)


def test_a_published_classifier_predicts_both_sides_of_an_edit(tiny, corpora, tmp_path):
    edits = jsonl(corpora / "snli/edited.jsonl")
    files = {
        "after": corpora / "snli/edited.jsonl",
        "before": put(tmp_path / "o.jsonl", [PAIR | e | e["original"] | {"original": None} for e in edits]),
    }
    for name, data in files.items():
        ok("predict.py", "--model", tiny / "classifier", "--data", data, "--out", tmp_path / name)
    same_logits([line["original"] for line in jsonl(tmp_path / "after")], jsonl(tmp_path / "before"))
    assert "premise" not in (tmp_path / "after").read_text()


def test_the_ngrams_hash_alike_in_every_process_and_find_a_cue(corpora, tmp_path):
    data, run = corpora / "snli/test.jsonl", tmp_path / "run"
    flags = ["--task", "snli", "--input", "partial", "--model", "ngrams", "--data-dir", corpora, "--eval", data]
    spawn("train_head.py", *flags, "--out", run, env=os.environ | {"PYTHONHASHSEED": "1"})
    targets = put(tmp_path / "t.jsonl", [{"id": row["id"], "claim": row["hypothesis"]} for row in jsonl(data)])
    flags = ["--model", run, "--data", targets, "--target", "claim", "--out", tmp_path / "p.jsonl"]
    spawn("predict.py", *flags, env=os.environ | {"PYTHONHASHSEED": "2"})
    same_logits(jsonl(tmp_path / "p.jsonl"), jsonl(run / "predictions/snli-test.jsonl"))
    assert "label" not in jsonl(tmp_path / "p.jsonl")[0]
    assert json.loads((run / "run.json").read_text())["metrics"]["snli-test"]["accuracy"] > 60


def test_a_users_own_file_says_how_many_rows_were_cut(base, tmp_path):
    (tmp_path / "r.csv").write_text("text;Stars\n" + "good;1\nbad;0\n" * 3 + "long " * 900 + ";1\nnone;\n")
    flags = [
        "--train",
        tmp_path / "r.csv",
        "--label",
        "stars",
        "--template",
        "{text} {mask}",
        "--verbalizer",
        "1=Yes,0=No",
    ]
    said = ok("train_prompt.py", *flags, *base, "--steps", 0, "--out", tmp_path / "run")
    assert "shortened 1 rows" in said and "skipped 1 rows" in said and (tmp_path / "run/model.safetensors").exists()


def test_eval_hans_gives_the_same_from_a_model_its_predictions_and_the_official_csv(prompt_run, corpora, tmp_path):
    data, csv = ["--data", corpora / "hans/test.jsonl"], tmp_path / "official.csv"
    assert "By subcase" in spawn("eval_hans.py", "--model", prompt_run, *data, "--csv", csv, "--device", "cpu").stdout
    model = tables("eval_hans.py", tmp_path, "--model", prompt_run, *data, "--shuffle-words")
    saved = ["--predictions", prompt_run / "predictions/hans-test.jsonl"]
    assert tables("eval_hans.py", tmp_path, *saved, *data, "--shuffle-words")[1:] == model[1:]
    official = tables("eval_hans.py", tmp_path, "--predictions", csv, *data)
    assert csv.read_text().startswith("pairID,gold_label\nh0,") and official[1:] == model[1:4]
    assert official[0][0]["AUC"] is None and model[0][0]["AUC"]


def test_attention_is_drawn_and_equal_inputs_overlap_fully(prompt_run, tmp_path):
    done = spawn("plot_attention.py", "--model", prompt_run, "--out", tmp_path / "a.png", "--json", tmp_path / "a.json")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG") and "mean of all 3" in done.stdout
    assert json.loads((tmp_path / "a.json").read_text())["tables"][0]["rows"][0]["shared tokens"] < 99.99
    pair = ["premise=a $b$", "hypothesis=c"]
    flags = ["--model", prompt_run, "--first", *pair, "--second", *pair, "--layers", 2, "--out", tmp_path / "b.svg"]
    assert tables("plot_attention.py", tmp_path, *flags)[0][0]["shared tokens"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (ROWS, ["--dev", "absent.jsonl"], "absent.jsonl: no such file"),
        ([*ROWS, {"id": "x", "premise": "p", "label": "neutral"}], [], "t.jsonl:7: no field 'hypothesis'"),
        ([*ROWS, ROWS[0]], [], "t.jsonl:7: the id 'r0' is also at"),
        ([*ROWS, PAIR | {"id": "x", "label": 2}], [], "t.jsonl:7: the label '2' is not one of"),
        (ROWS[::3], [], "every row has the label 'entailment'"),
        (ROWS, ["--template", "{premise}"], "needs {mask} once"),
        (ROWS, ["--template", "{premise} {mask} {"], "brace"),
        (ROWS, ["--task", "snli", "--template", "{nope} {mask}"], "no field 'nope'"),
        (ROWS, ["--verbalizer", "entailment=Yes,neutral=Yes,contradiction=No"], "a different word each"),
        (ROWS, ["--shots", 3], "--shots 3, but"),
        (ROWS, ["--steps", -1], "at least 0"),
        (ROWS, ["--device", "tpu"], "--device tpu is not available"),
        (ROWS, ["--model", "./nowhere"], "no such folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(rows, flags, cause, base, tmp_path):
    train = ["--train", put(tmp_path / "t.jsonl", rows), *PROMPT]
    assert cause in refused("train_prompt.py", *base, *train, *flags, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("change", "cause"), [({"question": "why"}, "cause or effect"), ({"choice2": " "}, "choice2 is empty")]
)
def test_a_bad_copa_item_names_its_row(change, cause, base, corpora, tmp_path):
    rows = jsonl(corpora / "copa/dev.jsonl")
    data = put(tmp_path / "c.jsonl", [rows[0], rows[1] | change])
    message = refused("train_prompt.py", "--task", "copa", *base, "--eval", data, "--out", tmp_path / "run")
    assert "c.jsonl:2" in message and cause in message


def test_a_checkpoint_with_the_wrong_head(tiny, base, corpora, tmp_path):
    assert "no MLM head" in refused(
        "train_prompt.py", "--task", "snli", *base, "--model", tiny / "classifier", "--out", tmp_path
    )
    assert "no classification head" in refused(
        "eval_hans.py", "--model", tiny / "mlm", "--data", corpora / "hans/test.jsonl"
    )


def test_nothing_of_the_users_is_overwritten(tmp_path):
    data, run = put(tmp_path / "t.jsonl", ROWS), tmp_path / "runs/a"
    flags = ["--task", "snli", "--train", data, "--model", "ngrams"]
    ok("train_head.py", *flags, "--out", run)
    record = (run / "run.json").read_bytes()
    assert "already holds this run" in ok("train_head.py", *flags, "--out", run)
    assert "finished run with other --seed" in refused("train_head.py", *flags, "--seed", 1, "--out", run)
    assert "not a run's" in refused("train_head.py", *flags, "--out", tmp_path)
    assert "something other than tables" in refused("train_head.py", *flags, "--out", run, "--json", data)
    assert "also an input" in refused("predict.py", "--model", run, "--data", data, "--out", data, "--overwrite")
    assert "exists" in refused("predict.py", "--model", run, "--data", data, "--out", run / "run.json")
    assert jsonl(data) == ROWS and (run / "run.json").read_bytes() == record
    put(data, ROWS[:4])
    assert "other data" in refused("train_head.py", *flags, "--out", run)
    ok("train_head.py", *flags, "--out", run, "--set-aside")
    assert (tmp_path / "runs/set-aside/a-1/run.json").read_bytes() == record != (run / "run.json").read_bytes()


def test_the_printed_pattern_leaves_both_sentences_untouched(base, tmp_path):
    rows = put(tmp_path / "t.jsonl", [{"premise": "A man sleeps.", "hypothesis": "He is up.", "label": x} for x in NLI])
    flags = [*base, "--pattern", "printed", "--steps", 0, "--out", tmp_path / "run"]
    assert "<s>A man sleeps.?<mask>, He is up.</s>" in ok("train_prompt.py", "--task", "mnli", "--train", rows, *flags)
    assert "is for --task mnli or snli" in refused("train_prompt.py", "--task", "copa", *flags)
