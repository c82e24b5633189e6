"""No wrong score: free text, the harness's logs, joins and caches. The logs are generated in the harness's format."""

import json
import os
import random
import subprocess
import sys
import time

import numpy as np
import pandas
import pytest
from conftest import ROOT, classes, first, jsonl, ok, put, refused, tables

from audit import InputError, audit
from benchmarks.audit_rates import make_rows, questions

Q = {"context": "question", "choices": "choices"}
PAIR = {"context": "context", "target": "target"}
TEXTS = ["a lamp", "2 metres", "a drum", "rain"]
pytestmark = pytest.mark.usefixtures("no_figures")


def read(texts, **options):
    """As many plain answers are added, so that the column is not refused."""
    said = [*texts, *["A"] * (len(texts) + 1)] if not options else texts
    rows = [{"question": str(n), "choices": TEXTS, "label": "ABCD"[n % 4], "llm": x} for n, x in enumerate(said)]
    return classes(audit(rows, **Q, prediction_column="llm", **options))[: len(texts)].tolist()


STATEMENTS = ["The answer is {}.", "Answer: ({})", "**Answer:** {}", "Final answer: {}", "So $\\boxed{{{}}}$", "[[{}]]"]
ASIDES = [
    "Option {} looks possible.",
    "A tempting wrong answer is {}.",
    "I don't think the answer is {}.",
    "If the answer is {}, we would see rain.",
    "Perhaps the answer is {}.",
    "Vitamin {} plays no part.",
    "The weakest option is {}, by far.",
    "A. a lamp\nB. 2 metres\nC. a drum\nD. rain\nThese are all.",
]
NO_ANSWERS = [
    "Answer: {} or {}",
    "ANSWER: {},{}",
    "Verdict: [[{}={}]]",
    "\\boxed{{{} + {}}}",
    "The answer is {} and {}.",
]


def test_answers_built_from_random_pieces_never_give_a_letter_that_was_not_meant():
    rng, texts, meant = random.Random(0), [], []
    for _ in range(3000):
        letter, other = rng.sample("ABCD", 2)
        pieces = [x.format(rng.choice("ABCD")) for x in rng.sample(ASIDES, rng.randrange(4))]
        kind = rng.choice(["states one", "states one", "offers two", "says nothing"])
        if kind != "says nothing":
            statement = rng.choice(STATEMENTS if kind == "states one" else NO_ANSWERS).format(letter, other)
            pieces.insert(rng.randint(0, len(pieces)), statement)
        thinking = f"<think>{rng.choice(STATEMENTS).format(other)}</think>" * rng.randrange(2)
        texts.append(thinking + rng.choice(["\n", "\n\n", ". "]).join(pieces or ["Hm."]))
        meant.append("ABCD".index(letter) if kind == "states one" else -1)
    got = read(texts)
    assert not [text for text, x, y in zip(texts, got, meant, strict=True) if x not in (y, -1)]
    assert sum(x >= 0 for x in got) > 0.5 * sum(x >= 0 for x in meant)  # where an aside comes last, it is unanswered


@pytest.mark.parametrize("phrase", ["the answer is ", "[[", "\\boxed{", "<think>", "not ", "A\nB\n", "* "])
def test_the_cost_of_a_looping_answer_is_linear(phrase):
    start = time.process_time()
    assert read([phrase * (280_000 // len(phrase))]) == [-1] and time.process_time() - start < 20


def test_mostly_unreadable_answers_are_refused_and_a_pattern_reads_them():
    texts = [f"所以答案是{letter}。" for letter in "ABCD" * 3]
    with pytest.raises(InputError, match="12 of llm's 12 answers .* '所以答案是A。'.*--answer-pattern"):
        read(texts, seed=0)
    assert read([*texts, "Answer: B"], answer_pattern="是(.)") == [0, 1, 2, 3] * 3 + [-1]
    for pattern, cause in (("是.", "no group"), ("(", "no regular expression")):
        with pytest.raises(InputError, match=cause):
            read(texts, answer_pattern=pattern)


def log(path, line_of, n=40, seed=0):
    """`line_of(row)` gives the doc, the requests and the target. Returns the harness's accuracy."""
    rng, lines = random.Random(seed), []
    for k, row in enumerate(questions(0, n)):
        doc, requests, target, gold = line_of(row)
        scores = [-len(ending) - 3 * rng.random() for _, ending in requests]
        arguments = {f"gen_args_{j}": {"arg_0": a, "arg_1": b} for j, (a, b) in enumerate(requests)}
        lines.append({"doc_id": k, "doc": doc, "target": str(target), "arguments": arguments})
        lines[-1] |= {"filtered_resps": [[str(x), "False"] for x in scores], "acc": float(np.argmax(scores) == gold)}
        lines[-1]["acc_norm"] = 1.0
    put(path, lines)
    return pytest.approx(100 * np.mean([line["acc"] for line in lines]))


SHOTS = "Question: an example\nA. one\nB. two\nC. three\nD. four\nAnswer: B\n\n"


def lettered(row):
    listed = "".join(f"({letter}) {text}\n" for letter, text in zip("ABCD", row["options"], strict=True))
    prompt = f"{SHOTS}The passage.\n\n{row['question']}\n{listed}Answer:"
    doc = {"Question": row["question"], "text": "The passage.", "choices": row["options"][::-1]}
    return doc, [(prompt, f" ({letter})") for letter in "ABCD"], f"({'ABCD'[row['label']]})", row["label"]


def continued(row):
    doc = {"premise": row["question"] + "."}
    return doc, [(f"{SHOTS}{row['question']} because", f" {x}") for x in row["options"]], [row["label"]], row["label"]


def two_beginnings(row):
    prompts = [f"{SHOTS}{row['question']} {x}" for x in row["options"][:2]]
    return {}, [(prompt, " fell over.") for prompt in prompts], "fell over.", row["label"] % 2


def nli(row):
    doc = {"premise": row["question"], "hypothesis": f"{row['options'][0]} hint{row['label'] % 2}"}
    return doc, [(" ".join(doc.values()), x) for x in (" True", " Fake")], row["label"] % 2, row["label"] % 2


@pytest.mark.parametrize("line_of", [lettered, continued, two_beginnings])
def test_a_log_gives_its_own_score_and_its_questions_without_the_examples(tmp_path, line_of):
    accuracy = log(tmp_path / "samples_t.jsonl", line_of)
    found = audit(lm_eval=tmp_path / "samples_t.jsonl")
    assert found.accuracy == accuracy and "acc_norm is 100.0" in " ".join(found.warnings)
    for row, truth in zip(found.data.rows, questions(0, 40), strict=True):
        assert truth["question"] in row["question"] and "example" not in row["question"]
        assert ("The passage." in row["question"]) == (line_of is lettered)
        assert row[row["label"]].endswith(truth["options"][line_of(truth)[3]].split()[-1])


def test_a_sum_of_log_likelihoods_is_not_blamed_for_short_choices_nor_told_to_retrain(tmp_path):
    log(tmp_path / "samples_t.jsonl", continued, 400)
    found = audit(lm_eval=tmp_path / "samples_t.jsonl")
    assert found.model_relies_on_them != "yes" and found.data_has_shortcuts != "yes"
    log(tmp_path / "samples_t.jsonl", lambda row: continued(row | {"label": 0}), 400)  # the model saw no order
    assert audit(lm_eval=tmp_path / "samples_t.jsonl").data_has_shortcuts != "yes"


def test_a_log_whose_answers_never_vary_is_classification(tmp_path):
    accuracy = log(path := tmp_path / "samples_t.jsonl", nli, 100)
    with pytest.raises(InputError, match="classification.*--target.*premise, hypothesis"):
        audit(lm_eval=path)
    found = audit(lm_eval=path, context="premise", target="hypothesis")
    assert (found.accuracy, found.data_has_shortcuts) == (accuracy, "yes")


def test_each_folder_is_a_model_and_what_cannot_be_audited_is_left_out_by_name(tmp_path):
    accuracies = [log(tmp_path / f"org__{n}/samples_good.jsonl", lettered, seed=n) for n in (1, 2)]
    log(bad := tmp_path / "org__1/samples_several.jsonl", lambda row: (*continued(row)[:2], 0, row["label"]))
    found = audit(lm_eval=tmp_path)
    assert {name: keys["accuracy"] for name, keys in found.models.items()} == {
        "org/1": accuracies[0],
        "org/2": accuracies[1],
    }
    assert "The task several is left out" in found._repr_html_()
    with pytest.raises(InputError, match="several are right"):
        audit(lm_eval=bad)


def test_rows_that_a_file_lacks_are_counted_and_clear_no_model(tmp_path):
    train, test = make_rows(0, "ab"), make_rows(1, "ab", 2000)
    lines = [{"id": row["id"], "prediction": row["label"]} for row in test]
    assert audit(train, test, **PAIR, predictions=put(tmp_path / "p.jsonl", lines)).model_relies_on_them == "none_found"
    found = audit(train, test, **PAIR, predictions=put(tmp_path / "p.jsonl", lines[:1000]))
    assert found.model_relies_on_them == "unclear" and "only 1,000 of the 2,000" in found._repr_html_()


@pytest.mark.parametrize("spelling", ["A B C D", "0 1 2 3", "choice1 choice2 choice3 choice4"])
def test_predictions_for_other_rows_are_refused_however_their_labels_are_spelt(tmp_path, spelling):
    rows = [row | {"label": spelling.split()[row["label"]]} for row in questions(0, 40)]
    lines = [{"id": f"row-{n}", "label": row["label"], "prediction": row["label"]} for n, row in enumerate(rows)]
    options = {"context": "question", "choices": "options", "predictions": put(tmp_path / "p.jsonl", lines)}
    assert audit(rows, **options).accuracy == 100
    with pytest.raises(InputError, match="gold label"):
        audit(rows[1:], **options)


def train_run(folder, rows):
    flags = ["--train", put(folder / "train.jsonl", rows), "--context", "context", "--target", "target"]
    ok("train_head.py", *flags, "--model", "ngrams", "--out", folder / "run", "--set-aside")
    return flags


def test_a_run_is_never_scored_on_rows_that_it_trained_on(tmp_path):
    rows = make_rows(0, "ab", 300, None)
    flags = train_run(tmp_path, rows)
    assert "trained on" in refused("audit.py", *flags, "--model", tmp_path / "run", "--out", tmp_path / "out")
    found = audit(make_rows(2, "ab"), rows[:100] + make_rows(1, "ab", 200), **PAIR, model=tmp_path / "run")
    assert len(found.plan.places) == 200 and "100 test rows that" in " ".join(found.warnings)


def test_a_cache_knows_a_run_by_its_weights_and_its_map(tmp_path):
    rows, test = make_rows(0, "ab", 300, 1), make_rows(1, "ab", 200, 1)
    options = PAIR | {"model": tmp_path / "run", "cache": tmp_path / "cache.jsonl"}
    train_run(tmp_path, rows)
    before = audit(rows, test, **options).accuracy
    assert before > 65 and audit(rows, test, **options, prediction_map={"a": "b", "b": "a"}).accuracy == 100 - before
    train_run(tmp_path, [row | {"label": "ab"[row["label"] == "a"]} for row in rows])
    assert audit(rows, test, **options).accuracy < 35


def test_names_and_numbers_may_be_pandas_and_numpys_own():
    rows = pandas.DataFrame([dict(zip("abcd", x["options"], strict=True), label=x["label"]) for x in questions(0, 60)])
    found = audit(
        rows, choices=rows.columns[:4], model=lambda some: ["a"] * len(some), max_rows=np.int64(99), seed=np.int64(1)
    )
    assert found.data.task.choices == tuple("abcd") and sum(map(len, found.plan.asked.values())) <= 99


def test_a_closed_pipe_does_not_hide_the_status(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    flags = ["--train", put(tmp_path / "d.jsonl", make_rows(0, "ab")), "--context", "context", "--target", "target"]
    command = [sys.executable, "audit.py", *flags, "--fail-if", "data", "--out", tmp_path / "out"]
    assert subprocess.run(command, stdout=writing, cwd=ROOT).returncode == 3
    os.close(writing)


def test_a_readers_note_reaches_the_page_and_the_json(tmp_path):
    rows = [row | {"answer": ("accept", "reject")[n % 2]} for n, row in enumerate(make_rows(0, "ab", 40))]
    audit(rows, **PAIR).save(tmp_path)
    (warning,) = json.loads((tmp_path / "audit.json").read_text())["warnings"]
    assert "20 rejected rows" in warning and warning in (tmp_path / "report.html").read_text("utf-8")


def test_scores_with_no_highest_are_no_answer():
    said = [[0.25] * 4, {"B": 0.1}, [float("nan"), 0.2, None, None], {"B": 0.9}, {"prediction": "C", "error": None}]
    assert read(said) == [-1, -1, -1, 1, 2]


@pytest.mark.parametrize("flags", [["--train", "a.jsonl", "b.jsonl"], ["--train", "a.jsonl", "--add", "b.jsonl"]])
def test_every_training_file_of_a_run_counts(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    rows = make_rows(0, "ab", 600)
    put(tmp_path / "a.jsonl", rows[:200])
    put(tmp_path / "b.jsonl", rows[200:400])
    ok("train_head.py", *flags, "--context", "context", "--target", "target", "--model", "ngrams", "--out", "run")
    assert len(audit(rows[:200], rows[300:], **PAIR, model="run").plan.places) == 200


def test_a_baseline_is_not_lost_to_a_model_of_its_name():
    train, test = (make_rows(seed, "ab", 400, reliability=0.5) for seed in (0, 1))
    gold = {row["id"]: row["label"] for row in test}
    knows = {"m": lambda rows: [gold[row["id"]] for row in rows]}
    found = audit(train, test, **PAIR, baseline=knows, model={"m": lambda rows: ["a"] * len(rows)})
    assert found.model_uses_context == "no" and found.partial_input_accuracy == 100


def test_letters_that_the_prompt_does_not_list_by_line_take_their_choices_from_doc(tmp_path):
    def in_one_line(row):
        doc = {"question": row["question"], "options": {"text": row["options"]}}
        prompt = f"{row['question']} A to D: {', '.join(row['options'])}"
        return doc, [(prompt, f" {letter}") for letter in "ABCD"], row["label"], row["label"]

    accuracy = log(path := tmp_path / "samples_t.jsonl", in_one_line)
    with pytest.raises(InputError, match="name the choices' fields in `doc` with --choices"):
        audit(lm_eval=path)
    for field in ("options", "options.text"):
        found = audit(lm_eval=path, choices=field)
        assert found.accuracy == accuracy
        assert [row[row["label"]] for row in found.data.rows] == [x["options"][x["label"]] for x in questions(0, 40)]


def test_answers_to_reordered_choices_are_read_from_their_ids_alone(tmp_path):
    rows = [row | {"id": f"q{n}"} for n, row in enumerate(questions(0, 300))]
    fields = {"context": "question", "choices": "options"}
    right = {row["id"]: row["options"][row["label"]] for row in rows}
    audit(rows, **fields).save(tmp_path)
    asked = jsonl(tmp_path / "probes/test.jsonl") + jsonl(tmp_path / "probes/reordered.jsonl")
    lines = [{"id": x["id"], "prediction": "ABCD"[x["options"].index(right[x["id"].split("#")[0]])]} for x in asked]
    found = audit(rows, **fields, predictions=put(tmp_path / "p.jsonl", lines), probe_size=5)  # so the plan is another
    reordered = first(found).answers["reordered"]
    assert [row["label"] for row in reordered.rows] == [f"choice{n + 1}" for n in reordered.votes.argmax(1)]
    assert len(reordered.rows) == 300 and found.model_relies_on_them != "yes"


def test_a_saved_model_of_listed_choices_scores_as_it_does_in_predict(tmp_path):
    files = {}
    for seed, name in enumerate(("train", "test")):
        rows = questions(seed, 300)
        for row in rows[::2]:
            row["options"][row["label"]] += " today"
        files[name] = put(tmp_path / f"{name}.jsonl", rows)
    flags = ["--train", files["train"], "--context", "question", "--choices", "options", "--model", "ngrams"]
    ok("train_head.py", *flags, "--out", tmp_path / "run")
    predict = ["--model", tmp_path / "run", "--data", files["test"], "--out", tmp_path / "p"]
    found = audit(**files, context="question", choices="options", model=tmp_path / "run")
    assert found.accuracy == pytest.approx(tables("predict.py", tmp_path, *predict)[0][0]["accuracy"])
    assert found.model_relies_on_them == "yes"


def test_a_row_with_fewer_options_than_letters_gets_none_of_an_examples(tmp_path):
    def fewer(row):
        listed = "".join(f"({letter}) {text}\n" for letter, text in zip("ABC", row["options"], strict=False))
        prompt, gold = f"{SHOTS}{row['question']}\n{listed}A: ", row["label"] % 3
        return {}, [(prompt, f" ({letter})") for letter in "ABCD"], f"({'ABC'[gold]})", gold

    log(path := tmp_path / "samples_t.jsonl", fewer)
    found = audit(lm_eval=path)
    assert [[row[x] for x in found.data.task.choices] for row in found.data.rows] == [
        x["options"][:3] for x in questions(0, 40)
    ]
    assert (
        found.unanswered
        == sum(np.argmax([float(x) for x, _ in line["filtered_resps"]]) == 3 for line in jsonl(path))
        > 0
    )


def test_two_folders_of_one_name_are_two_models_and_unusable_logs_get_one_line(tmp_path):
    accuracies = [log(tmp_path / f"logs/{shots}/org__m/samples_t.jsonl", lettered, seed=shots) for shots in (0, 5)]
    models = audit(lm_eval=tmp_path / "logs").models
    assert {name: model["accuracy"] for name, model in models.items()} == dict(
        zip(["0/org/m", "5/org/m"], accuracies, strict=True)
    )
    put(tmp_path / "bad/m/samples_t.jsonl", [{"doc_id": 0}])
    assert "none of the logs" in refused("audit.py", "--lm-eval", tmp_path / "bad", "--out", tmp_path / "out")


def test_a_pattern_that_matches_nothing_is_named_as_the_cause():
    with pytest.raises(InputError, match="correct --answer-pattern"):
        read(["Answer: A"] * 8, answer_pattern="is (.)")
