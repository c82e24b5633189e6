"""Benchmarks in the shapes that they are published in, and a language model's answers as they come."""

import csv
import io
import json
import random
import sys

import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from conftest import ROOT, classes, first, jsonl, ok, put, refused

from audit import InputError, audit
from benchmarks.audit_rates import cue_in, make_rows, questions
from data.formats.nested import parsed
from data.formats.sheet import csv_text
from data.reader import read_examples, read_task
from data.tasks import CUSTOM, Row, with_fields
from extras.audit.inputs import mixed, read_both

Q = {"context": "question", "choices": "choices"}
PAIR = {"context": "context", "target": "target"}
TEXTS = ["a lamp", "a rope", "a drum"]
pytestmark = pytest.mark.usefixtures("no_figures")


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def quiz(n=200, width=4):
    """Half of the right choices begin with "very"."""
    rng, rows = random.Random(0), []
    for k in range(n):
        choices, right = [f"w{rng.randrange(99)} x{k}{j}" for j in range(width)], rng.randrange(width)
        choices[right] = "very " * (k % 2) + choices[right]
        rows.append({"id": f"q{k}", "question": f"question {k}", "choices": choices, "label": right})
    return rows


SHAPES = {
    "objects": (
        {
            "q": {"stem": "Which?", "c": [{"label": k, "text": x} for k, x in zip("XYZ", TEXTS, strict=True)]},
            "label": "Y",
        },
        "q.stem",
        "q.c",
    ),
    "an object of lists": ({"q": "Which?", "c": {"text": TEXTS, "label": ["1", "2", "3"]}, "label": "2"}, "q", "c"),
    "an object of texts": ({"q": "Which?", "c": dict(zip("ABC", TEXTS, strict=True)), "label": "(B)"}, "q", "c"),
    "an object of scores": ({"q": "Which?", "c": dict(zip(TEXTS, [0, 1, 0], strict=True))}, "q", "c"),
    "lists with marks": ({"q": "Which?", "c": {"choices": TEXTS, "labels": [0, 1, 0]}}, "q", "c"),
    "chats": ({"q": chat("Which?"), "c": [chat("Which?", text) for text in TEXTS], "label": "b"}, "q", "c"),
    "a real dot": ({"q.x": "Which?", "q": {"x": "No"}, "c": TEXTS, "label": "a rope"}, "q.x", "c"),
}


def save(rows, path):
    if path.suffix == ".json":
        path.write_text(json.dumps({"name": "task", "keywords": ["a"], "examples": rows}, indent=1))
    elif path.suffix == ".csv":
        pandas.DataFrame(rows).rename(columns=str.upper).to_csv(path, index=False)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        put(path, rows)
    return path


@pytest.mark.parametrize("form", ["jsonl", "json", "csv", "parquet", "pandas", "polars", "arrow"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_in_every_form(tmp_path, shape, form):
    row, context, choices = SHAPES[shape]
    in_python = {"pandas": pandas.DataFrame, "polars": polars.DataFrame, "arrow": pyarrow.Table.from_pylist}
    source = in_python[form]([row] * 2) if form in in_python else save([row] * 2, tmp_path / f"d.{form}")
    task, (read, _), _ = read_both(source, None, with_fields(CUSTOM, [context], choices=[choices]), {}, (), None, ())
    assert (read[context], read[read["label"]]) == ("Which?", "a rope")
    assert sorted(read[field] for field in task.choices) == sorted(TEXTS)  # older Arrow sorts an object's keys


def test_a_null_text_is_empty_and_a_long_chat_keeps_its_roles(tmp_path):
    rows = [{"a": None, "b": chat("Hi", "Yes?"), "label": "x"}]
    _, (row,) = read_task(put(tmp_path / "d.jsonl", rows), with_fields(CUSTOM, ["a"], ["b"]))
    assert (row["a"], row["b"]) == ("", "user: Hi\nassistant: Yes?")


def test_a_class_label_keeps_its_names_and_a_model_may_still_answer_with_numbers(tmp_path):
    rows = [{"Target": row["target"], "label": "ab".index(row["label"])} for row in make_rows(0, "ab", 300)]
    features = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
    table = pyarrow.Table.from_pylist(
        [*rows, {"Target": "x", "label": -1}], metadata={"huggingface": json.dumps(features)}
    )
    pyarrow.parquet.write_table(table, tmp_path / "d.parquet")
    for source in (table, tmp_path / "d.parquet"):
        found = audit(source, target="target", model=lambda some: [1] * len(some))
        assert found.data.task.labels == ("neg", "pos")
        assert found.accuracy == pytest.approx(sum(row["label"] for row in rows) / 3)
    assert audit(table, target="target", label_map={0: "x", 1: "y"}).data.task.labels == ("x", "y")


def test_without_pyarrow_one_line_says_what_to_install(tmp_path, monkeypatch):
    path = save(quiz(5), tmp_path / "d.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "pip install pyarrow" in refused(
        "audit.py", "--train", path, "--target", "question", "--out", tmp_path / "o"
    )


def test_a_folder_of_tables_with_no_header_is_one_set_for_the_audit_and_for_training(tmp_path):
    (folder := tmp_path / "subjects").mkdir()
    (folder / "README.md").write_text("Not data.")
    rows = quiz(240)
    for name, some in (("clean", rows[::2]), ("leaky", rows[1::2])):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([row["question"], *row["choices"], "ABCD"[row["label"]], ""] for row in some)
    flags = ["--train", folder, *"--context q --choices A B C D --label answer".split()]
    assert "--columns" in refused("audit.py", *flags, "--out", tmp_path / "out")
    flags += "--columns q A B C D answer".split()
    ok("audit.py", *flags, "--by", "file", "--out", tmp_path / "out")
    subsets = json.loads((tmp_path / "out/audit.json").read_text())["tables"][0]["rows"]
    assert [(row["subset"], row["rows"]) for row in (subsets[0], subsets[-1])] == [("leaky", 120), ("clean", 120)]
    assert jsonl(tmp_path / "out/probes/test.jsonl")[-1]["id"] == "leaky/row-119"
    ok("train_head.py", *flags, "--model", "ngrams", "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run/run.json").read_text())["train_rows"]["used"] == 240


@pytest.mark.parametrize("first", ["BMI", "MZ", "ID3", "OTTO"])
def test_a_header_that_starts_like_a_binary_file(tmp_path, first):
    (tmp_path / "d.csv").write_text(f"{first},note,label\n1,un café,x\n", encoding="utf-8")
    assert read_task(tmp_path / "d.csv", with_fields(CUSTOM, target=["note"]))[1][0]["note"] == "un café"


def test_chosen_and_rejected(tmp_path):
    rows = [
        {"prompt": x["question"], "chosen": x["choices"][x["label"]], "rejected": x["choices"][x["label"] - 1]}
        for x in quiz()
    ]
    fields = {"context": "prompt", "choices": ["chosen", "rejected"], "right": "chosen"}
    found = audit(rows, **fields, model=lambda some: ["chosen"] * len(some))
    assert found.cues[0].feature.name == '"very" in a choice' and not any(
        "position" in cue.feature.name for cue in found.cues
    )
    assert 40 < found.accuracy < 60 and found.relied_on == ["position 1"] and 65 < found.partial_input_accuracy < 85

    found.save(tmp_path / "out")
    chosen = {row["chosen"] for row in rows}
    shown = jsonl(tmp_path / "out/probes/test.jsonl")
    as_shown = [{"id": row["id"], "prediction": "AB"[row["rejected"] in chosen]} for row in shown]
    as_in_the_file = [{"id": f"row-{n}", "prediction": "chosen"} for n in range(200)]
    last_release = [
        mixed(Row(row | {"id": f"row-{n}", "label": "chosen"}), found.data.task, "#ordered")
        for n, row in enumerate(rows)
    ]
    assert [row["label"] for row in last_release[:6]] == [
        "rejected",
        "chosen",
        "chosen",
        "chosen",
        "rejected",
        "chosen",
    ]  # as version 0.3 gave
    for lines in (as_shown, as_in_the_file, [{"id": row["id"], "prediction": row["label"]} for row in last_release]):
        assert audit(rows, **fields, predictions=put(tmp_path / "p.jsonl", lines)).accuracy == 100
    with (tmp_path / "out/rows.csv").open(encoding="utf-8-sig") as file:
        assert all(line["label"] == "chosen" and line["chosen"] in chosen for line in csv.DictReader(file))


def test_one_stray_value_does_not_renumber_the_answers(capsys):
    rows = [row | {"label": "AB"[row["label"]], "JUDGE": row["label"] + 1} for row in quiz(width=2)]
    rows[7]["JUDGE"] = 0
    found = audit(rows, **Q, prediction_column="judge")
    assert (found.accuracy, found.unanswered) == (100, 1) and "numbers from 1" in capsys.readouterr().err


def test_where_two_ways_of_counting_fit_it_asks():
    rows = [row | {"label": "ABCD"[row["label"]], "llm": 1 + n % 3 if n else 0} for n, row in enumerate(quiz())]
    with pytest.raises(InputError, match="from 0 or from 1.*--prediction-map"):
        audit(rows, **Q, prediction_column="llm")


def test_a_choices_exact_text_wins_and_equal_choices_are_equally_right():
    cases = [
        (["CO", "Co"], "Co", "CO"),
        (["CO", "Co"], "Co", "Co"),
        (["2", "1"], "1", "1"),
        (["x", "x", "y"], "A", "B"),
    ]
    rows = [{"question": str(n), "choices": c, "label": gold, "llm": x} for n, (c, gold, x) in enumerate(cases)]
    assert classes(audit(rows, **Q, prediction_column="llm")).tolist() == [0, 1, 1, 0]


SAID = {
    "Option C looks possible, but the lamp fits.\n\nThe answer is (A).": 0,
    "The answer is A. No, wait: the answer is **B**, since it is long.": -1,
    "Let me think.\n\n**C**": 2,
    "So we get $\\boxed{B}$ in the end.": 1,
    "Final answer:\nC": 2,
    "My verdict: [[B]]": 1,
    "I think that the answer is a drum. It is loud.": 2,
    "The answer is A because it shines": 0,
    "<think>The answer is B.</think>\n<answer>C</answer>": 2,
    "At first the answer is B.\nFinal answer: A": 0,
    "The answer is A. A tempting wrong answer is B.": -1,
    "**B. a rope**": 1,
    "(C) a drum.": 2,
    "Option B": 1,
    "The correct option is (C).": 2,
    "<think>The answer is B.": -1,
    "Verdict: [[A=B]]": -1,
    "The answer is A. No wait, it's B.": -1,
    "Many think the answer is A. But it is B.": -1,
    "The answer is B. But it is a close call.": 1,
    "A. a lamp\nThis does not fit.\nC. a drum\nThis fits.\nTherefore, option C is correct.": -1,
    "Answer: B\nHmm, let me check again. A fits better.": -1,
    "Answer: B\nWhat shines?\nA. the sun\nB. mud\nAnswer: A": -1,
    "Answer: A\nWho won the final? Answer: B": -1,
    "Answer: A\nOn reflection, no. Final answer: B": 1,
    "Answer: B": 1,
    "[THINK]The answer is C.[/THINK]A": 0,
    "<scratchpad>\nThe answer is C.": -1,
    "<|begin_of_thought|>The answer is C.": -1,
    "I doubt that the answer is B.": -1,
    "C": 2,
    "(A)": 0,
    "b": 1,
    "\\boxed{2}": -1,
    "ANSWER: A,C": -1,
    "The answer is B. a lamp": -1,
    "The answer is A or B.": -1,
    "The answer is A matter of taste.": -1,
    "A lamp is bright, and B is a letter.": -1,
}


def test_free_text_is_read_only_where_it_is_certain():
    rows = [{"question": str(n), "choices": TEXTS, "label": "ABC"[n % 3], "llm": x} for n, x in enumerate(SAID)]
    assert dict(zip(SAID, classes(audit(rows, **Q, prediction_column="llm")), strict=True)) == SAID


def test_a_model_far_below_chance_gets_its_map_and_is_never_cleared():
    rows = [{"id": f"page#{n}", "text": f"w{n}", "label": 1 + n % 8, "pred": n % 8} for n in range(240)]
    found = audit(rows, target="text", prediction_column="pred")
    assert found.model_relies_on_them == "unclear" and "100.0" in found.warnings[0]
    names = dict(pair.split("=") for pair in found.warnings[0].rpartition(" ")[2].split(","))
    assert audit(rows, target="text", prediction_column="pred", prediction_map=names).accuracy == 100


@pytest.mark.parametrize("label", "ab")
def test_a_users_word_may_mislead_toward_any_label_and_a_typing_error_is_not_cleared(label):
    rows = make_rows(0, "ab", 600, None)
    rows = [row | {"pred": label if cue_in(row) == "a" else row["label"]} for row in rows]
    assert audit(rows, target="target", prediction_column="pred", cue="zork").relied_on == ['"zork" in the target']
    typo = audit(rows, target="target", model=lambda some: ["ab"[len(x["id"]) % 2] for x in some], cue="zrok")
    assert typo.model_relies_on_them == "unclear" and '"zrok" is in no row' in typo.warnings[0]


def test_labels_called_right_and_wrong_are_the_users_own():
    found = audit(make_rows(0, "ab"), target="target", label_map={"a": "wrong", "b": "right"})
    assert '"zork" in the target means wrong in' in str(found)


def test_twins_stay_in_one_fold_and_every_row_of_a_large_file_is_scored(tmp_path):
    rows = [
        row | {"id": f"{row['id']}{n}", "question": f"{row['question']} {n}", "label": n}
        for row in quiz(2600, 2)
        for n in (0, 1)
    ]
    fifth = put(tmp_path / "p.jsonl", [{"id": row["id"], "prediction": row["label"]} for row in rows[::5]])
    found = audit(rows, **Q, predictions=fifth)
    assert (found.partial_input_accuracy, len(found.data.test.rows)) == (50, 5200)
    assert (found.accuracy, found.unanswered, first(found).answers["test"].answered.sum()) == (100, 0, 1040)


@pytest.mark.parametrize(
    "answer",
    [
        {"sequence": "text", "labels": ["b", "a"], "scores": [0.9, 0.1]},
        {"label": "b", "score": 0.9},
        {"label": 1, "score": 0.9},
        [{"label": "a", "score": 0.1}, {"label": "b", "score": 0.9}],
        np.array([0.1, 0.9]),
        {"a": -1.0, "b": np.log(9) - 1},
    ],
)
def test_every_form_of_probabilities_is_kept(answer):
    def model(rows):
        return [{"error": "busy"} if row["id"] == "0-3" else answer for row in rows]

    found = audit(make_rows(0, "ab", 50), **PAIR, model=model, labels=["a", "b"], prediction_map={1: "b"})
    assert found.unanswered == 1 and np.exp(first(found).answers["test"].log_probs[0]) == pytest.approx([0.1, 0.9])


def test_a_first_batch_that_cannot_be_read_is_the_last():
    batches = []
    with pytest.raises(InputError, match="--prediction-map LABEL_0=NAME"):
        audit(make_rows(0, "ab"), **PAIR, model=lambda rows: batches.append(rows) or ["LABEL_0"] * len(rows))
    assert len(batches) == 1


@pytest.mark.parametrize("stop", [RuntimeError, KeyboardInterrupt])
def test_a_cache_spares_all_but_one_batch_and_keeps_no_failure(tmp_path, stop):
    rows, answered, failed, cache = make_rows(0, "ab", 300), [], [], tmp_path / "answers.jsonl"

    def model(batch, stop=None):
        for row in batch:
            text = row["context"], row["target"]
            if stop and len(answered) == 100:
                raise stop
            is_failing = stop and len(answered + failed) % 10 == 5
            (failed if is_failing else answered).append(text)
            yield random.choice([None, {"error": 429}, "Rate limit reached"]) if is_failing else cue_in(row) or "a"

    with pytest.raises(stop):
        audit(rows, **PAIR, model={"mine": lambda batch: model(batch, stop)}, cache=cache)
    cache.write_bytes(cache.read_bytes() + b'{"model": "mi')  # as a kill leaves it
    for _ in range(2):
        found = audit(rows, **PAIR, model={"mine": model}, cache=cache)
    assert (
        len(answered) == len(set(answered)) + 2 * 32
        and failed
        and set(failed) <= set(answered)
        and found.unanswered == 0
    )
    assert (
        audit(rows, **PAIR, model={"other": lambda batch: ["b"] * len(batch)}, cache=cache).accuracy != found.accuracy
    )


def test_a_cache_knows_a_changed_function_from_one_that_samples_and_is_never_another_file(tmp_path):
    def first(rows):
        return ["a"] * len(rows)

    rows, cache, rng = make_rows(0, "ab", 60), tmp_path / "cache", random.Random(0)
    for _ in range(10):
        audit(rows, **PAIR, model={"samples": lambda some: rng.choices("ab", k=len(some))}, cache=cache)
    audit(rows, **PAIR, model={"mine": first}, cache=cache)
    before = cache.read_bytes()
    with pytest.raises(InputError, match="mine no longer answers as .* new name"):
        audit(rows, **PAIR, model={"mine": lambda some: [cue_in(row) or "a" for row in some]}, cache=cache)
    assert cache.read_bytes() == before
    with pytest.raises(InputError, match="no line of an audit's cache"):
        audit(rows, **PAIR, model=first, cache=put(tmp_path / "data.jsonl", rows))
    assert jsonl(tmp_path / "data.jsonl") == rows


@pytest.mark.parametrize("task", ["boxes_text", "boxes_letters"])
def test_a_log_that_the_harness_wrote(task, tmp_path):
    """tests/lm_eval/ is what lm-evaluation-harness 0.4.13 wrote of distilgpt2, on twelve generated questions."""
    (log,) = (ROOT / "tests/lm_eval").glob(f"samples_{task}_*")
    lines = jsonl(log)
    found = audit(lm_eval=log)
    assert found.accuracy == pytest.approx(100 * np.mean([line["acc"] for line in lines]))
    assert [[row[x] for x in found.data.task.choices] for row in found.data.rows] == [
        x["doc"]["choices"] for x in lines
    ]
    scores = np.array([float(score) for score, _ in lines[0]["filtered_resps"][:3]])
    assert first(found).answers["test"].log_probs[0] == pytest.approx(scores - np.logaddexp.reduce(scores), abs=1e-5)
    said = ok("audit.py", "--lm-eval", f"one={log.parent}", f"two={log}", "--by", "file", "--out", tmp_path)
    assert "| one " in said and "two has predictions for only 12 of the 24" in said


def test_a_log_of_generated_answers_is_refused(tmp_path):
    line = {"doc_id": 0, "doc": {}, "target": "4", "arguments": {"gen_args_0": {"arg_0": "2+2", "arg_1": {}}}}
    log = put(tmp_path / "samples_sums.jsonl", [line | {"filtered_resps": ["4"]}])
    assert "no multiple_choice task" in refused("audit.py", "--lm-eval", log, "--out", tmp_path / "out")


def as_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def test_cells_that_python_or_numpy_printed_are_parsed_or_refused(tmp_path):
    chat = "[{'content': 'Hi', 'role': 'user'}\n {'content': 'Reply %s', 'role': 'assistant'}]"
    task = with_fields(CUSTOM, ["q"], choices=["a", "b"])
    row = {"q": "['One.' 'Two.']", "a": chat % 1, "b": chat % 2, "label": "a"}
    (read,) = read_examples(as_csv(tmp_path / "d.csv", [row]), task)
    assert [read[field] for field in "qab"] == ["One. Two.", "Reply 1", "Reply 2"]
    assert parsed(str(["split(' ')", 'a" "b', "c"])) == ["split(' ')", 'a" "b', "c"]
    for cell, cause in (("['x', 'y']", "list of several texts"), ("[{'a': array([1])}]", "can't be parsed")):
        with pytest.raises(InputError, match=cause):
            read_examples(as_csv(tmp_path / "d.csv", [row | {"b": cell}]), task)
    about_code = [row | {"b": "['x', 'y']" if n == 0 else "text"} for n in range(20)]
    assert read_examples(as_csv(tmp_path / "d.csv", about_code), task)[0]["b"] == "['x', 'y']"


@pytest.mark.parametrize("label", ['{"choices": ["a", "b"]}', "['a', 'b']", "[3 17]"])
def test_several_labels_in_a_cell_are_no_label(tmp_path, label):
    with pytest.raises(InputError, match="must be one name"):
        audit(as_csv(tmp_path / "d.csv", [{"text": "x", "label": x} for x in ("a", "b", label)]), target="text")


def test_an_empty_response_is_a_choice_but_padding_is_not():
    rows = [{"q": str(n), "a": f"text {n}", "b": "", "c": "", "label": "a", "llm": "ab"[n % 4 == 0]} for n in range(40)]
    found = audit(rows, context="q", choices=["a", "b", "c"], prediction_column="llm")
    assert (found.accuracy, found.unanswered) == (75, 0) and found.data.offered[0].tolist() == [True, True, False]


@pytest.mark.parametrize("form", [" {}", "{}\n"])
def test_white_space_at_an_end_is_a_cue_and_reaches_the_model(tmp_path, form):
    rows = [{"question": x["question"], "choices": list(x["options"]), "label": x["label"]} for x in questions(0, 300)]
    for row in rows[::2]:
        row["choices"][row["label"]] = form.format(row["choices"][row["label"]])

    def by_space(some):
        return [max(row["choices"], key=lambda choice: choice != choice.strip()).strip() for row in some]

    found = audit(rows, **Q, model=by_space)
    assert found.data_has_shortcuts == "yes" and "space" in found.cues[0].feature.name and found.accuracy > 55
    pairs = [
        x | {"target": form.format(x["target"]) if x["label"] == "a" else x["target"]}
        for x in make_rows(0, "ab", 300, None)
    ]
    assert "white space" in audit(as_csv(tmp_path / "d.csv", pairs), None, "context", "target").cues[0].feature.name


def test_a_carriage_return_stays_inside_its_cell_of_a_sheet():
    row = ["a\r=1+1", "b"]
    assert list(csv.reader(io.StringIO(csv_text([row]), newline=""))) == [row] and csv_text([row]).startswith('"a')
