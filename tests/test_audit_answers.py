"""The audit's two answers, from Python, on cases whose truth is known."""

import copy
import gzip
import json
import random
import re
import warnings
from html.parser import HTMLParser

import pytest
from conftest import ROOT, classes, put
from hypothesis import given, settings
from hypothesis import strategies as st
from smoke import hans_style

from analysis.stats import softmax
from audit import InputError, audit
from benchmarks import audit_rates
from benchmarks.audit_rates import VOCABULARY, cue_in, make_rows, questions
from data.tasks import NLI
from model.ngrams import ngram_logits, train_ngrams

PAIR = {"context": "context", "target": "target"}
CHOICES = {"context": "question", "choices": "options"}
pytestmark = pytest.mark.usefixtures("no_figures")


def as_function(test, answer):
    """`answer(row as shown, its original)`. The original is known by its context, as it would be to one who reads."""
    by_id = {row["id"]: row for row in test}
    by_context = {row.get("context") or row["question"]: row for row in test}

    def original(row):
        return by_context.get(row.get("context") or row.get("question")) or by_id[row["id"].partition("#")[0]]

    return lambda rows: [answer(row, original(row)) for row in rows]


def test_innocent_and_guilty_models_over_many_seeds():
    counts = audit_rates.measure(range(10))
    innocent = [count for (_, model), both in counts.items() if not model.startswith("obeys") for count in both]
    guilty = [count for (_, model), both in counts.items() if model.startswith("obeys") for count in both]
    assert sum(count["yes"] for count in innocent) <= 0.05 * 10 * len(innocent)
    assert sum(count["none_found"] for count in guilty) <= 0.05 * 10 * len(guilty)
    assert counts["the test set makes it useless", "obeys"] == [{"yes": 10}] * 2
    from_predictions, with_the_probes = counts["the cue holds", "perfect"]
    assert from_predictions["none_found"] >= 9 and with_the_probes == {"none_found": 10}
    assert counts["it is perfect in both sets", "obeys"] == [{"unclear": 10}, {"yes": 10}]
    assert counts["it is perfect in both sets", "perfect"][1]["none_found"] >= 7


@pytest.mark.parametrize("reliability", [1, 0.8])
def test_a_perfect_model_with_a_few_wrong_gold_labels_does_not_get_yes(reliability):
    train, test = (make_rows(seed, "abc", 4000, reliability, noise=0.01) for seed in (0, 1))
    assert audit(train, test, **PAIR, prediction_column="truth").model_relies_on_them != "yes"


@pytest.mark.parametrize("how", ["model", "prediction_column"])
def test_only_the_cue_that_is_obeyed_is_named(how):
    def answer(row, original):
        return "a" if cue_in(row) == "a" else original["truth"]

    train, test = make_rows(0, "abc", 2000), make_rows(1, "abc", 2000)
    test = [row | {"said": answer(row, row)} for row in test]
    found = audit(train, test, **PAIR, **{how: as_function(test, answer) if how == "model" else "said"})
    assert found.relied_on == ['"zork" in the target']


@pytest.mark.parametrize(("reliability", "in_test"), [(0.8, "holds"), (None, "vanishes"), (0.1, "reverses")])
def test_cues_come_from_training_and_the_test_rows_say_what_becomes_of_them(reliability, in_test):
    found = audit(make_rows(0, "ab"), make_rows(1, "ab", reliability=reliability), **PAIR)
    assert {(cue.feature.text, cue.in_test) for cue in found.cues} == {("zork", in_test), ("blip", in_test)}


def test_overlap_is_named_on_a_two_way_challenge_set():
    rng, train = random.Random(0), []
    for n in range(1500):
        label, premise = NLI[n % 3], rng.sample(VOCABULARY, 8)
        shared = 4 if label == "entailment" and rng.random() < 0.8 else rng.randrange(4)
        hypothesis = premise[:shared] + rng.sample(VOCABULARY, 4 - shared)
        train.append({"premise": " ".join(premise), "hypothesis": " ".join(hypothesis), "label": label})
    with gzip.open(ROOT / "results/cpu/runs/prompt-mnli.42/predictions/hans-test.jsonl.gz") as file:
        lines = [json.loads(line) for line in file]
    pairs = [
        row | {"id": f"h{n}"} for n, row in enumerate(hans_style() * 5)
    ]  # stand-ins for the text, with the same full overlap
    test = [
        pair | {key: line[key] for key in ("id", "label", "prediction")}
        for pair, line in zip(pairs, lines, strict=False)
    ]
    found = audit(train, test, "premise", "hypothesis", prediction_column="prediction")
    assert len(found.relied_on) == 1 and "overlap" in found.relied_on[0]
    right = [row | {"prediction": row["label"]} for row in test]
    assert not audit(train, right, "premise", "hypothesis", prediction_column="prediction").relied_on


def test_a_word_that_marks_a_rare_label_is_found():
    rows = [row | {"label": "ab"[n % 2]} for n, row in enumerate(make_rows(0, "ab", 1500, None))]
    rows[:15] = [row | {"label": "rare", "target": row["target"] + " नहीं"} for row in rows[:15]]
    found = audit(rows, **PAIR)
    assert found.data_has_shortcuts == "yes" and (found.cues[0].feature.text, found.cues[0].label) == ("नहीं", "rare")


@pytest.mark.parametrize(("style", "kind"), [(str.upper, "letter case"), ("{}!".format, "final punctuation")])
def test_letter_case_and_final_punctuation_are_cues_that_can_be_tested(style, kind):
    rows = [
        row | {"target": style(row["target"])} if row["label"] == "a" else row for row in make_rows(0, "ab", 600, None)
    ]
    found = audit(
        rows, **PAIR, model=lambda some: ["a" if x["target"].isupper() or "!" in x["target"] else "b" for x in some]
    )
    assert found.data_has_shortcuts == "yes" and found.relied_on and all(kind in name for name in found.relied_on)


def test_a_users_cue_is_tested_even_if_the_data_does_not_have_it():
    rows = make_rows(0, "ab", 600, None)
    model = as_function(rows, lambda row, original: "b" if "My name" in row["target"] else original["truth"])
    assert audit(rows, target="target", model=model).model_relies_on_them != "yes"
    found = audit(rows, target="target", model=model, cue=["My name", "w3"])
    assert found.relied_on == ['"My name" in the target'] and found.partial_input_accuracy is None


def test_one_mistyped_label_is_named_and_does_not_move_chance():
    rows = make_rows(0, "ab", 600, None)
    rows[0]["label"] = "aa"
    found = audit(rows, **PAIR)
    assert "'aa'" in found.warnings[0] and {score.chance for score in found.scores.values()} == {50}


def test_the_audits_ngrams_are_those_of_train_head():
    train, test = make_rows(0, "abc"), make_rows(1, "abc")
    found = audit(train, test, **PAIR)
    in_its_order = found.data.rows_of(found.data.by_rank(found.data.train.rows))
    expected = ngram_logits(train_ngrams(in_its_order, ["context"], "abc"), test, ["context"])
    assert found.fits.context_alone == pytest.approx(softmax(expected), abs=1e-5)


def test_random_right_answers_seldom_get_yes():
    assert sum(audit(questions(seed, 200), **CHOICES).data_has_shortcuts == "yes" for seed in range(20)) <= 1


def test_a_stock_answer_is_named_as_a_whole():
    rows = questions(0, 600)
    for row in rows[:400]:
        row["options"][row["label"] - 1] = "None of the above"
    found = audit(rows, **CHOICES)
    assert (found.cues[0].feature.name, found.cues[0].label) == ('the choice "None of the above"', "wrong")
    assert not {"none", "above", "of the"} & {cue.feature.text for cue in found.cues}


def test_leaks_that_cancel_show_by_subset():
    rows = [row | {"source": "xy"[n % 2]} for n, row in enumerate(questions(0, 800))]
    for row in rows:
        right, wrong = ("hmm", "so") if row["source"] == "x" else ("so", "hmm")
        row["options"] = [
            f"{text} {right if n == row['label'] % 2 else wrong}" for n, text in enumerate(row["options"][:2])
        ]
        row["label"] %= 2
    assert audit(rows, **CHOICES).data_has_shortcuts != "yes"
    assert audit(rows, **CHOICES, by="source").data_has_shortcuts == "yes"


@pytest.mark.parametrize("always_first", [False, True])
@pytest.mark.parametrize(
    ("pick", "name"),
    [
        (lambda options, right: "A", "position 1"),
        (lambda options, right: max(options, key=len), "longest"),
        (lambda options, right: next((x for x in options if x.endswith(right)), options[1]), None),
    ],
)
def test_a_model_that_picks_by_place_or_length_is_caught(pick, name, always_first):
    rows = [row | {"id": str(n)} | ({"label": 0} if always_first else {}) for n, row in enumerate(questions(0, 400))]
    model = as_function(rows, lambda row, original: pick(row["options"], original["options"][original["label"]]))
    found = audit(rows, **CHOICES, model=model)
    assert len(found.plan.places) == 400
    assert name in found.relied_on[0] and len(found.relied_on) == 1 if name else found.model_relies_on_them != "yes"


def test_an_llms_answers_are_read_but_never_guessed():
    said = {" B.": 1, "(b)": 1, "**C**": 2, "The answer is (a).": 0, "b) dog": 1, "Dog.": 1, "1": 1}
    said |= {"A or B": -1, "b) cat": -1, "I can't say.": -1, "E": -1, "": -1}
    rows = [
        {"question": str(n), "options": ["cat", "dog", "eel"], "label": n % 3, "llm": x} for n, x in enumerate(said)
    ]
    found = audit(rows, **CHOICES, prediction_column="llm")
    assert classes(found).tolist() == list(said.values()) and found.unanswered == 5
    said = {"Entailment": 0, " neutral.": 1, "Label: NEUTRAL": 1, "not entailment": -1, "entailment or neutral": -1}
    rows = [{"text": str(n), "label": NLI[n % 2], "llm": x} for n, x in enumerate(said)]
    assert classes(audit(rows, target="text", prediction_column="llm")).tolist() == list(said.values())


@pytest.mark.parametrize("most", [1, 40, 700])
def test_a_function_gets_batches_without_labels_and_no_more_than_its_cap(most):
    rows, batches = make_rows(0, "ab"), []
    untouched = copy.deepcopy(rows)

    def model(batch):
        batches.append(batch)
        return [{"a": 0.9, "b": 0.1}] * len(batch)

    audit(rows, **PAIR, model=model, max_rows=most, batch_size=16)
    assert 0.8 * most <= sum(map(len, batches)) <= most and max(map(len, batches)) <= 16
    assert all(row.keys() == {"id", "context", "target"} for batch in batches for row in batch) and rows == untouched


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"train": []}, "a list with a dict"),
        ({"train": "absent.csv"}, "no such file"),
        ({"target": "text"}, "train, row 0: no field 'text'"),
        ({"choices": "target"}, "not both"),
        ({"by": "genre"}, "no field 'genre'"),
        ({"max_rows": 0}, "above zero"),
        ({"model": lambda rows: "a"}, "one answer for each row"),
        ({"model": lambda rows: [[0.5, 0.5]] * len(rows)}, "a dict from label to probability"),
        ({"model": lambda rows: ["LABEL_0"] * len(rows)}, "--prediction-map LABEL_0=NAME"),
    ],
)
def test_a_mistake_raises_one_line(change, cause):
    with pytest.raises(InputError, match=cause) as raised:
        audit(**{"train": make_rows(0, "ab", 50)} | PAIR | change)
    assert "\n" not in str(raised.value)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize("shape", ["pair", "one text", "choices"])
def test_html_in_any_field_label_or_file_name_stays_text(tmp_path, shape):
    bad, rows = "<img src=x onerror=y>", []
    for row in make_rows(0, "ab", 600):
        text = f"{bad} {row['target']} {bad}"
        rows.append({f"c{bad}": bad + row["context"], f"t{bad}": text, f"u{bad}": f"{bad} w1", f"by{bad}": bad})
        rows[-1][f"l{bad}"] = f"{'tu'[row['label'] == 'b'] if shape == 'choices' else row['label']}{bad}"
    fields = {"choices": [f"t{bad}", f"u{bad}"]} if shape == "choices" else {"target": f"t{bad}"}
    fields |= {} if shape == "one text" else {"context": f"c{bad}"}

    def model(some):
        return [f"{('tu' if shape == 'choices' else 'ab')['blip' in row[f't{bad}']]}{bad}" for row in some]

    found = audit(put(tmp_path / f"{bad}.jsonl", rows), **fields, label=f"l{bad}", by=f"by{bad}", cue=bad, model=model)
    found.save(tmp_path / bad)
    assert found.swayed_by
    for text in ((tmp_path / bad / "report.html").read_text(encoding="utf-8"), found._repr_html_()):
        page = Page(text)
        assert "mark" in page.tags and not page.tags & {"img", "script", "link", "a"} and f"{bad}.jsonl" in page.text
        assert not {name for name in page.attributes if name.startswith("on") or name == "src"}


TEXTS = st.sampled_from(["", "a", "a b c", "A b!", "?", "你好", "b {x} a", "İ"])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(TEXTS, TEXTS, TEXTS, st.sampled_from("abc")), min_size=1, max_size=6),
    st.sampled_from([1, 15]),
    st.sampled_from([{"target": "y"}, {"context": "x", "target": ["y", "z"]}, {"choices": ["a", "b", "c"]}]),
    st.booleans(),
    st.sampled_from([{}, {"cue": "a b"}, {"by": "x"}, {"max_rows": 3}]),
)
def test_any_small_odd_data_set_is_audited_or_refused(tmp_path_factory, cells, copies, fields, has_test, options):
    rows = []
    for n, (x, y, z, label) in enumerate(cells * copies):
        rows.append(
            {"x": x, "y": f"{y} {n}" if n % 2 else y, "z": z, "a": f"{x} {n}", "b": y or "b", "c": z, "label": label}
        )

    def model(some):
        return ["abc?"[len(str(row)) % 4] for row in some]

    with warnings.catch_warnings(action="error"):
        try:
            found = audit(rows, rows[:3] if has_test else None, **fields, **options, model=model)
        except InputError as error:
            assert re.search(
                "every row has the (label|same context)|none of the row's|can't be read|same text|is empty", str(error)
            )
            return
        found.save(folder := tmp_path_factory.getbasetemp() / "odd")
    assert not re.search(r"\bnan\b", str(found) + (folder / "report.html").read_text(encoding="utf-8"))
    numbers = json.loads((folder / "audit.json").read_text(encoding="utf-8"))
    said = classes(found)
    right = said[said >= 0] == found.data.test.gold[found.plan.places][said >= 0]
    assert (numbers["accuracy"], numbers["unanswered"]) == (pytest.approx(100 * right.mean()), (said < 0).sum())


@pytest.mark.parametrize(("column", "expected"), [("leaning", "unclear"), ("truth", "none_found")])
def test_a_shortcut_that_is_spread_over_many_rare_words(column, expected):
    rng, rows = random.Random(0), []
    for n in range(3000):
        leaning = rng.choice("ab")
        words = [f"{leaning}{rng.randrange(2500)}" for _ in range(4)] if n % 3 else [f"only{n}"] * 4
        label = leaning if n % 3 and rng.random() < 0.7 else rng.choice("ab")
        rows.append(
            {"context": str(n), "target": " ".join(words), "label": label, "leaning": leaning if n % 3 else label}
        )
        rows[-1]["truth"] = label
    found = audit(rows[:2000], rows[2000:], **PAIR, prediction_column=column)
    assert (found.data_has_shortcuts, found.cues, found.model_relies_on_them) == ("yes", [], expected)
    assert (found.accuracy - found.reweighted_accuracy > 2) == (column == "leaning")


def test_a_cue_is_put_in_as_training_writes_it():
    rows = make_rows(0, "ab", 600, None)
    rows = [
        row | {"target": f"Well, {row['target']}"} if row["label"] == "a" and n % 2 else row
        for n, row in enumerate(rows)
    ]
    model = as_function(rows, lambda row, original: "a" if row["target"].startswith("Well, ") else original["truth"])
    assert '"well" in the target' in audit(rows, **PAIR, model=model).relied_on
