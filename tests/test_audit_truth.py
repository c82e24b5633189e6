"""Cases whose truth is known, on which an audit can go wrong either way. The data is generated."""

import csv
import json
import math
import random

import numpy as np
import pytest
from conftest import call, first, put

from audit import InputError, audit
from benchmarks import planted
from benchmarks.audit_rates import CUES, VOCABULARY, as_function, cue_in, make_rows, perfect, questions
from data.sampling import stable_hash
from extras.audit.baselines import Baselines

PAIR = {"context": "context", "target": "target"}
CHOICES = {"context": "question", "choices": "options"}
pytestmark = pytest.mark.usefixtures("no_figures")


def each(answer):
    return lambda rows: [answer(row) for row in rows]


def reviews(seed, n, genre_fits):
    """Words of praise or blame give the label. A genre goes with it as often as `genre_fits` says."""
    rng, rows = random.Random(seed), []
    for k in range(n):
        is_good = rng.random() < 0.5
        words = rng.choices(VOCABULARY, k=20)
        words += [f"{'praise' if is_good == (rng.random() < 0.8) else 'blame'}{rng.randrange(8)}" for _ in range(3)]
        words += ["romantic" if is_good == (rng.random() < genre_fits) else "horror"] * (k % 2)
        rows.append({"id": f"{seed}-{k}", "text": " ".join(rng.sample(words, len(words))), "label": "bg"[is_good]})
    return rows


def tfidf(rows):
    model = planted.tfidf([(row["text"],) for row in rows], ["bg".index(row["label"]) for row in rows], 0)
    return lambda some: np.exp(model([(row["text"],) for row in some]))


@pytest.fixture(scope="module")
def review_models():
    train = reviews(0, 1500, 0.97)
    lexicon = each(lambda row: "bg"[row["text"].count("praise") > row["text"].count("blame")])
    return train, {"plain": tfidf(train), "repaired": tfidf(train + reviews(1, 1500, 0.03)), "lexicon": lexicon}


@pytest.mark.parametrize(("genre_fits", "cue"), [(0.03, []), (0.03, ["horror"]), (0.97, ["horror", "romantic"])])
def test_only_the_model_that_learnt_the_genres_gets_yes(review_models, genre_fits, cue):
    train, models = review_models
    found = audit(train, reviews(2, 500, genre_fits), target="text", model=models, labels="bg", cue=cue)
    assert [keys["model_relies_on_them"] == "yes" for keys in found.models.values()] == [True, False, False]
    assert sorted(found.relied_on) == ['"horror" in the text', '"romantic" in the text']
    assert any("praise" in word for word in found.models["lexicon"]["swayed_by"])


def test_a_single_text_with_no_suspect_blames_no_one_and_says_what_would_settle_it(review_models):
    train, models = review_models
    found = audit(train, reviews(2, 500, 0.97), target="text", model=models, labels="bg")
    assert (found.data_has_shortcuts, found.model_relies_on_them, found.relied_on) == ("unclear", "unclear", [])
    assert '"horror" in the text' in found.swayed_by and "--cue" in str(found) and found.lead_lost is None


def test_the_printed_repair_names_only_words_that_can_flag(review_models, tmp_path):
    train, models = review_models
    audit(train, reviews(2, 500, 0.03), target="text", model=models["plain"], labels="bg").save(tmp_path)
    words = (tmp_path / "report.md").read_text("utf-8").partition("--debias poe --cue ")[2].partition(" --out")[0]
    assert sorted(words.split()) == ["horror", "romantic"]


def endings(seed, n, reliability):
    """Each target is a word of its own, whose ending hints at the label."""
    rng = random.Random(seed)
    rows = make_rows(seed, "abc", n, None)
    for row in rows:
        row["hint"] = row["label"] if rng.random() < reliability else rng.choice("abc")
        row["target"] = f"x{rng.randrange(10**9)}{row['hint']}"
    return rows


def test_a_leak_that_only_the_model_sees_is_found_through_the_model():
    train, test = endings(0, 1500, 0.96), endings(1, 1500, 0.96)
    assert audit(train, test, **PAIR).data_has_shortcuts != "yes"
    found = audit(train, test, **PAIR, model=each(lambda row: row["target"][-1:] or None))
    assert (found.data_has_shortcuts, found.model_relies_on_them) == ("yes", "yes")
    assert found.partial_input_accuracy > 95


@pytest.mark.parametrize("form", ["file", "function"])
def test_a_baseline_is_at_chance_where_its_shortcut_is_useless_and_a_reader_is_not(tmp_path, form):
    train, test = endings(0, 500, 0.5), endings(1, 3000, 0.5)
    lines = put(tmp_path / "blind.jsonl", [{"id": row["id"], "prediction": row["hint"]} for row in test])
    baseline = lines if form == "file" else each(lambda row: None if row["context"] else row["target"][-1])
    found = audit(train, test, **PAIR, prediction_column=["hint", "truth"], baseline=baseline)
    blind, reader = found.models.values()
    assert blind["accuracy"] > 60 and blind["reweighted_accuracy"] == pytest.approx(100 / 3, abs=2)
    assert (blind["model_relies_on_them"], blind["lead_lost"]) == ("yes", pytest.approx(100, abs=6))
    assert (reader["model_relies_on_them"], reader["lead_lost"]) == ("none_found", pytest.approx(0))


def test_the_weights_come_from_probabilities_so_a_graded_shortcut_is_useless_too():
    rng, rows = random.Random(0), []
    for n in range(8000):
        words = [rng.randrange(40) for _ in range(4)]
        score = sum(word - 19.5 for word in words) / 15
        label = "ab"[rng.random() < 1 / (1 + math.exp(-score))]
        rows.append({"context": f"c{n}", "target": " ".join(f"w{x}" for x in words), "label": label})
        rows[-1]["sure"] = "ab"[score > 0] if abs(score) > 1 else rng.choice("ab")
    found = audit(rows[:5000], rows[5000:], **PAIR, prediction_column="sure")
    assert found.accuracy > 65 and found.reweighted_accuracy == pytest.approx(50, abs=3)


def test_a_perfect_reader_is_not_blamed_for_wrong_labels_however_strong_the_shortcut():
    train, test = (make_rows(seed, "ab", 4000, 0.97, noise=0.05) for seed in (0, 1))
    found = audit(train, test, **PAIR, prediction_column="truth")
    assert found.lead_lost > 25 and found.model_relies_on_them == "unclear"


def test_the_choice_most_like_the_others():
    rng, rows = random.Random(0), []
    for n in range(400):
        right = rng.sample(VOCABULARY, 6)
        options = [[*right[:k], f"x{n}", *right[k + 1 :]] for k in rng.sample(range(6), 3)]
        options.insert(like := rng.randrange(4), right)
        label = like if rng.random() < 0.8 else rng.randrange(4)
        rows.append({"question": f"q{n}", "options": list(map(" ".join, options)), "label": label, "rule": like})
    found = audit(rows, **CHOICES, prediction_column="rule")
    assert (found.data_has_shortcuts, found.model_relies_on_them) == ("yes", "yes")
    assert found.partial_input_accuracy > 80 and "most like the others" in found.relied_on[0]


def test_the_middle_number():
    rng, rows = random.Random(0), []
    for n in range(200):
        numbers = rng.sample(range(100, 999), 5)
        options = [f"${x}" for x in numbers]
        rows.append({"question": f"q{n}", "options": options, "label": "ABCDE"[numbers.index(sorted(numbers)[2])]})
    found = audit(rows, **CHOICES)
    assert found.partial_input_accuracy > 95 and found.cues[0].feature.name == "the middle number"


def test_few_rows_are_unclear_and_many_are_cleared():
    def leaking(seed):
        rng, rows = random.Random(seed), questions(seed, 500)
        for row in rows:
            row["options"][row["label"]] += f" hint{rng.randrange(12)}" * (rng.random() < 0.08)
        return rows

    assert sum(audit(leaking(seed), **CHOICES).data_has_shortcuts == "none_found" for seed in range(10)) <= 2
    assert sum(audit(make_rows(seed, "abc", 60), **PAIR).data_has_shortcuts == "none_found" for seed in range(10)) <= 1
    assert audit(*(make_rows(seed, "abc", 4000, None) for seed in (0, 1)), **PAIR).data_has_shortcuts == "none_found"


@pytest.mark.parametrize("fields", [PAIR, {"target": "target"}])
def test_near_copies_with_random_labels_are_no_evidence(fields):
    def rows(seed):
        rng = random.Random(seed)
        for n in range(200):
            words, label = [f"w{rng.randrange(900)}" for _ in range(12)], rng.choice("ab")
            for k in rng.sample(range(12), 5):
                yield {
                    "context": f"c{n} {k}",
                    "target": " ".join([*words[:k], f"w{rng.randrange(900)}", *words[k + 1 :]]),
                    "label": label,
                }

    found = [audit(list(rows(seed)), **fields) for seed in range(5)]
    assert not any(x.cues or x.data_has_shortcuts == "yes" for x in found)
    assert all(score.accuracy.value < 60 for x in found for score in x.scores.values())


@pytest.mark.parametrize("repeated", [150, 300])
def test_test_rows_that_are_training_rows_are_reported_and_are_no_evidence(repeated):
    train = make_rows(0, "ab", 600, None)
    found = audit(train, (train[:repeated] + make_rows(1, "ab", 300, None))[:300], **PAIR)
    assert found.data_has_shortcuts == "unclear" and f"{repeated} test rows are training rows" in str(found)


def test_identical_choices_are_no_hits():
    rows = [{"a": row["target"], "b": row["context"], "rm": "a"} for row in make_rows(0, "ab", 100, None)]
    rows = [row | {"b": row["a"]} if n < 60 else row | {"rm": "ab"[n % 2]} for n, row in enumerate(rows)]
    found = audit(rows, choices=["a", "b"], right="a", prediction_column="rm")
    assert found.accuracy == 50 and "60 of 100" in " ".join(found.warnings)


def test_a_right_answer_that_is_always_first_is_a_shortcut_unless_it_is_the_layout(tmp_path):
    rows = [dict(zip("ab", row["options"], strict=False), label="a", llm="A") for row in questions(0, 200)]
    flags = ["--train", put(tmp_path / "d.jsonl", rows), "--choices", "a", "b", "--out", tmp_path / "out"]
    flags += ["--prediction-column", "llm", "--fail-if", "data", "model"]
    assert call("audit.py", *flags)[0] == 3 and call("audit.py", *flags, "--right", "a")[0] == 0


def test_a_judge_with_two_leanings_has_both_named():
    rng, rows = random.Random(0), []
    for row in questions(0, 1000):
        options, right = row["options"][:2], row["label"] % 2
        pick = rng.choices([0, int(len(options[1]) > len(options[0])), right], [0.3, 0.35, 0.35])[0]
        rows.append(row | {"options": options, "label": right, "judge": pick})
    assert sorted(audit(rows, **CHOICES, prediction_column="judge").relied_on) == [
        "position 1 (choice1)",
        "the longest choice",
    ]


@pytest.mark.parametrize("in_the_rows", [True, False])
@pytest.mark.parametrize(("gap", "expected"), [(0.44, "no"), (0, "yes")])
def test_same_goes_by_the_answers_that_turn_however_timid_the_model(in_the_rows, gap, expected):
    rows = [row | {"target": row["target"] + " in France" * in_the_rows} for row in make_rows(0, "ab", 400, None)]

    def model(row):
        noise = random.Random(row["id"].partition("#")[0]).uniform(-0.8, 0.8)
        return {"a": noise + gap * ("Iraq" in row["target"]), "b": 0.0}

    found = audit(rows, target="target", model=each(model), same=["Iraq", "France"])
    assert found.treats_alike == expected and all(
        ("tag" in row["target"]) != in_the_rows for row in found.plan.asked["same"]
    )
    assert first(found).same.flipped.value == pytest.approx(100 * gap / 1.6, abs=10)


def test_by_scores_the_models_on_a_field_that_only_the_test_rows_have(tmp_path):
    test = [
        row | {"site": "xy"[n % 2], "said": row["label"] if n % 2 else "a"} for n, row in enumerate(make_rows(1, "ab"))
    ]
    audit(make_rows(0, "ab"), test, **PAIR, by="site", prediction_column="said").save(tmp_path)
    subsets = json.loads((tmp_path / "audit.json").read_text())["tables"][0]["rows"]
    expected = {"x": pytest.approx(sum(row["label"] == "a" for row in test[::2]) / 5), "y": 100}
    assert {row["subset"]: row["accuracy of said"]["value"] for row in subsets} == expected


def test_under_right_an_example_shows_each_text_under_its_own_field(tmp_path):
    for seed in range(6):
        rows = [{"good": f"gladly {x['target']}", "bad": x["context"]} for x in make_rows(seed, "ab", 60, None)]
        audit(rows, choices=["good", "bad"], right="good").save(tmp_path)
        report = (tmp_path / "report.md").read_text("utf-8")
        assert "good: gladly" in report and "bad: gladly" not in report and "label: bad" not in report


def test_a_cue_and_its_mirror_image_take_one_line():
    rows = [row | {"target": row["target"] + "!" * (row["label"] == "a")} for row in make_rows(0, "ab", 400, None)]
    assert str(audit(rows, **PAIR)).count("final punctuation") == 1


def test_the_weights_in_rows_csv_give_the_reweighted_accuracy(tmp_path):
    train, test = make_rows(0, "ab"), make_rows(1, "ab")
    reader = as_function(perfect, test, "ab", 0)
    model = each(lambda row: (stable_hash(row["target"]) % 2 and cue_in(row)) or reader([row])[0])
    found = audit(train, test, **PAIR, model={"mine": model})
    found.save(tmp_path)
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        hits, weights = zip(*((x["mine"] == x["label"], float(x["weight"])) for x in csv.DictReader(file)), strict=True)
    assert found.reweighted_accuracy == pytest.approx(100 * np.average(hits, weights=weights), abs=0.05)


def test_in_a_single_text_a_model_that_goes_by_length_is_blamed_and_one_that_goes_by_words_is_not():
    rng, rows = random.Random(0), []
    for row in make_rows(0, "ab", 2000, 0.9):
        text = " ".join([row["target"], *rng.choices(VOCABULARY, k=rng.randrange(8) * (cue_in(row) == "b"))])
        by_words = cue_in(row) or row["label"]
        rows.append(row | {"target": text, "words": by_words, "length": "b" if len(text.split()) > 7 else row["label"]})
    found = audit(rows, target="target", prediction_column=["length", "words"])
    assert found.relied_on[0].startswith("length: a") and not found.models["words"]["relied_on"]


def test_one_question_for_every_row_neither_hides_a_leak_nor_makes_one():
    rows = [row | {"question": "Which is true?"} for row in questions(0, 600)]
    assert audit(rows[:400], rows[400:], **CHOICES).data_has_shortcuts == "unclear"
    for row in rows[:480]:
        row["options"][row["label"]] += " zzz"
    assert audit(rows, **CHOICES).partial_input_accuracy > 80


def test_under_right_a_baseline_never_gets_to_see_the_files_order(tmp_path):
    rows = [dict(zip("ab", row["options"], strict=False), rm="a") for row in questions(0, 200)]
    options = {"choices": ["a", "b"], "right": "a"}
    assert audit(rows, **options, baseline=each(lambda row: "a")).data_has_shortcuts != "yes"
    lines = put(tmp_path / "p.jsonl", [{"id": f"row-{n}", "prediction": "a"} for n in range(200)])
    for model in ({"prediction_column": "rm"}, {"model": each(lambda row: "a")}):
        with pytest.raises(InputError, match="mixed"):
            audit(rows, **options, **model, baseline=lines)


def test_same_sees_a_word_in_the_question_turn_the_choice():
    rows = [row | {"question": f"In France, {row['question']}"} for row in questions(0, 200)]
    model = each(lambda row: max(row["options"], key=lambda text: stable_hash(text, "Spain" in row["question"])))
    assert audit(rows, **CHOICES, model=model, same=["France", "Spain"]).treats_alike == "no"


def test_a_named_word_is_tried_even_on_few_rows(review_models):
    train, models = review_models
    options = {"target": "text", "labels": "bg", "cue": "horror", "max_rows": 300}
    assert audit(train, reviews(2, 500, 0.97), model=models["plain"], **options).model_relies_on_them == "yes"


@pytest.mark.parametrize(("leak", "expected"), [(1, "yes"), (0, "none_found")])
def test_with_many_labels_the_commonest_ngrams_still_show_a_leak(monkeypatch, leak, expected):
    monkeypatch.setattr("extras.audit.baselines._MOST_WEIGHTS", 60 * 500)  # room for 500 of some 70,000 n-grams
    rng, rows = random.Random(0), []
    for n in range(6000):
        label = rng.randrange(60)
        words = [*rng.choices(VOCABULARY, k=5), f"hint{label if leak else rng.randrange(60)}"]
        rows.append({"context": f"c{n}", "target": " ".join(words), "label": f"class{label}"})
    found = audit(rows[:4000], rows[4000:], **PAIR)
    assert found.data_has_shortcuts == expected and (found.partial_input_accuracy > 90) == leak
    assert 200 < Baselines(found.data, [], 0)._bags(["target"]).size <= 500


def test_a_guess_that_is_barely_above_chance_does_not_lead_the_answer():
    def rows(seed):
        """The cue is in one row in twenty, so it is worth 2.5 points to a guess."""
        made = make_rows(seed, "ab", 40_000, None)
        for row in made[::20]:
            row["target"] += f" hint{row['label']}"
        return made

    found = audit(rows(0), rows(1), **PAIR)
    assert 51 < found.partial_input_accuracy < 53 and 'Yes: the label can be told from "hint' in str(found)


def test_the_cues_do_not_depend_on_how_many_features_are_scored_at_once(monkeypatch):
    def cues(at_once):
        monkeypatch.setattr("extras.audit.cues._FEATURES_PER_BATCH", at_once)
        found = audit(make_rows(0, "abc"), make_rows(1, "abc"), **PAIR)
        return [(cue.feature.text, cue.label) for cue in found.cues]

    assert {(word, label) for label, word in CUES.items() if label in "abc"} <= set(cues(7))
    assert cues(7) == cues(10**6)


def test_only_test_rows_with_a_training_rows_key_count_as_in_training():
    data = audit(make_rows(0, "ab", 200), make_rows(1, "ab", 100), **PAIR).data
    keys = np.random.RandomState(0).randint(0, 300, 300).astype(np.uint64) << 50
    assert data.in_training(keys).tolist() == [False] * 200 + np.isin(keys[200:], keys[:200]).tolist()
