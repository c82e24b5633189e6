"""Models that an audit once judged wrongly, one of each kind, on generated rows."""

import json
import random
from types import SimpleNamespace

import pytest
from conftest import call, put

from audit import audit
from benchmarks.audit_rates import VOCABULARY, make_rows, questions
from extras.audit.evidence import Estimate
from extras.audit.judging.figures import CueFigures, Errors, Picks
from extras.audit.judging.verdict import flagging_test

PAIR = {"context": "context", "target": "target"}
CHOICES = {"context": "question", "choices": "options"}
OTHER = {"a": "b", "b": "a"}
pytestmark = pytest.mark.usefixtures("no_figures")


def each(answer):
    return lambda rows: [answer(row) for row in rows]


def rows_with(seed, size, share, precision, words=1, share_of_a=0.5):
    """In `share` of the rows the target ends in one of so many cue `words`, right with this `precision`."""
    rng, rows = random.Random(seed), []
    for n in range(size):
        label = "ab"[rng.random() > share_of_a]
        cue = (label if rng.random() < precision else OTHER[label]) if rng.random() < share else ""
        last = f"cue{cue}{rng.randrange(words)}" if cue else rng.choice(VOCABULARY)
        row = {"id": f"{seed}-{n}", "context": " ".join(rng.choices(VOCABULARY, k=8)), "label": label}
        row |= {"target": " ".join([*rng.choices(VOCABULARY, k=5), last]), "gold": label}
        rows.append(row | {"cue": cue, "follower": cue or rng.choice("ab")})
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_a_partial_input_model_never_passes_because_training_is_too_small_to_show_its_shortcut(seed):
    train, test = rows_with(seed, 300, 1, 0.85, words=150), rows_with(seed + 9, 2000, 1, 0.85, words=150)
    assert audit(train, test, **PAIR, prediction_column="follower").model_relies_on_them != "none_found"


def test_rare_strong_cues_do_not_keep_the_gold_labels_from_passing():
    train, test = rows_with(0, 8000, 0.2, 0.88, words=12), rows_with(1, 1500, 0.2, 0.88, words=12)
    for n, row in enumerate(test):
        row["half"] = row["cue"] if row["cue"] and n % 2 else row["label"]
    gold, half, follower = audit(train, test, **PAIR, prediction_column=["gold", "half", "follower"]).models.values()
    assert gold["model_relies_on_them"] == "none_found" != half["model_relies_on_them"]
    assert gold["follows_cues"] == 0 and 25 < half["follows_cues"] < 75 and follower["follows_cues"] > 30


def overlapping(rng, label, shared):
    context = rng.sample(VOCABULARY, 10)
    target = rng.sample(context, shared) + [f"x{rng.randrange(900)}" for _ in range(8 - shared)]
    return {"context": " ".join(context), "target": " ".join(target), "label": label}


def by_overlap(row):
    return "ab"[len(set(row["context"].split()) & set(row["target"].split())) < 4]


def test_a_model_of_overlap_alone_is_flagged_also_where_every_test_row_overlaps():
    rng = random.Random(0)
    rows = [overlapping(rng, x, min(8, max(0, round(rng.gauss(4.7 if x == "a" else 2.3, 2))))) for x in "ab" * 1000]
    found = audit(
        rows[:1000], [row | {"said": by_overlap(row)} for row in rows[1000:]], **PAIR, prediction_column="said"
    )
    assert "overlap" in found.relied_on[0] and found.lead_lost > 80
    challenge = [overlapping(rng, x, 8) for x in "ab" * 500] + [overlapping(rng, x, 5) for x in "ab" * 20]
    assert audit(rows, challenge, **PAIR, model=each(by_overlap)).model_relies_on_them == "yes"


@pytest.mark.parametrize(("share", "precision"), [(0.5, 0.8), (0.3, 1)])
def test_a_pure_follower_of_a_cue_loses_all_of_its_margin(share, precision):
    train, test = (rows_with(seed, 4000, share, precision) for seed in (0, 1))
    found = audit(train, test, **PAIR, prediction_column="follower")
    assert found.lead_lost == pytest.approx(100, abs=15) and found.model_relies_on_them == "yes"
    assert sorted(found.relied_on) == ['"cuea0" in the target', '"cueb0" in the target']


def test_a_model_that_picks_a_leading_space_is_flagged_though_that_is_never_wrong():
    rng, rows = random.Random(0), questions(0, 900)
    for n, row in enumerate(rows):
        row["options"][row["label"]] = " " * (n % 4 == 0) + row["options"][row["label"]]
        row["spaces"] = row["label"] if n % 4 == 0 else rng.randrange(4)
        row["reader"] = row["label"] if rng.random() < 0.8 else rng.randrange(4)
    spaces, reader = audit(rows, **CHOICES, prediction_column=["spaces", "reader"]).models.values()
    assert spaces["relied_on"] == ["the choice with a leading space"] and reader["model_relies_on_them"] != "yes"


def test_avoiding_a_stock_answer_is_no_liking_for_long_ones():
    rng, rows = random.Random(0), questions(0, 1200)
    for row in rows:
        row["options"][rng.randrange(4)] = stock = rng.choice(["Unknown", "Not sure", "No idea"])
        others = [n for n, text in enumerate(row["options"]) if text != stock]
        row["said"] = row["label"] if row["label"] in others or rng.random() < 0.2 else rng.choice(others)
    assert audit(rows, **CHOICES, prediction_column="said").relied_on == ["any choice but a stock answer"]


def test_imbalanced_labels_flag_no_model_that_reads():
    train, test = (rows_with(seed, 1000, 0, 0, share_of_a=0.9) for seed in (0, 1))
    rng = random.Random(0)
    said = {(x["context"], x["target"]): x["label"] if rng.random() > 0.15 else OTHER[x["label"]] for x in test}
    found = audit(train, test, **PAIR, model=each(lambda row: said.get((row["context"].strip(), row["target"]), "a")))
    assert found.model_relies_on_them != "yes" and found.accuracy_with_other_context > 80


def test_a_part_time_follower_never_passes():
    rng, test = random.Random(0), rows_with(1, 4000, 0.3, 0.9)
    test = [row | {"said": row["cue"] if row["cue"] and rng.random() < 0.35 else row["label"]} for row in test]
    assert (
        audit(rows_with(0, 1500, 0.3, 0.9), test, **PAIR, prediction_column="said").model_relies_on_them != "none_found"
    )


def test_a_cue_that_is_obeyed_only_in_its_own_place_is_inserted_there():
    train, test = (rows_with(seed, 1000, 0.15, 1) for seed in (0, 1))
    gold, obeyed = {row["context"]: row["label"] for row in test}, {"cuea0": "a", "cueb0": "b"}
    model = each(lambda row: obeyed.get(row["target"].split()[-1]) or gold.get(row["context"].strip(), "a"))
    assert audit(train, test, **PAIR, model=model).model_relies_on_them == "yes"


@pytest.mark.parametrize(("one_in", "verdict"), [(1, "yes"), (4, "unclear")])
def test_a_named_word_must_flip_more_than_a_handful_of_rows_to_flag_a_model(one_in, verdict):
    train, test = (rows_with(seed, 300, 0.1, 1) for seed in (0, 1))

    def answer(row):  # the word that no row has flips one row in so many, and nothing else flips any
        number = int(row["id"].partition("#")[0].split("-")[1])
        is_flipped = "zork" in row["target"] and number % one_in == 0
        return "a" if is_flipped else test[number]["label"]

    assert audit(train, test, target="target", model=each(answer), cue=["zork"]).model_relies_on_them == verdict


def test_a_model_that_no_cue_flips_passes_though_wrong_labels_make_it_seem_to_follow_them():
    train, test = (make_rows(seed, "ab", 500, reliability=0.9, noise=0.05) for seed in (0, 1))
    truth = {row["id"]: row["truth"] for row in test}
    perfect = each(lambda row: truth[row["id"].partition("#")[0]])
    found = audit(train, test, target="target", model=perfect, cue=["zork", "blip"], max_rows=700)  # few probes
    assert found.model_relies_on_them == "none_found"


@pytest.mark.parametrize(("accuracy", "leaning", "test"), [(51, 10, ""), (51, 30, "picks"), (70, 10, "picks")])
def test_a_slight_leaning_flags_only_a_model_that_beats_chance(accuracy, leaning, test):
    picks = Picks(500, 50 + leaning, 50, Estimate(leaning, 3), Estimate(leaning, 2))
    cue = CueFigures(None, True, 500, 100, Errors(), picks, effect=None, gain=None)
    model = SimpleNamespace(accuracy=Estimate(accuracy, 2), chance=50)
    assert flagging_test(cue, model, tests=10) == test


def test_the_table_ranks_by_all_rows_and_says_if_the_shortcut_changes_the_ranking(tmp_path):
    rng, test = random.Random(0), rows_with(1, 2000, 1, 0.8)
    for n, row in enumerate(test):
        row["reader"] = row["label"] if rng.random() < 0.7 else OTHER[row["label"]]
        row["shy"] = row["label"] if n % 2 else ""
    files = put(tmp_path / "d/train.jsonl", rows_with(0, 2000, 1, 0.8)), put(tmp_path / "d/held-out.jsonl", test)
    flags = [
        "--train",
        files[0],
        "--test",
        files[1],
        "--context",
        "context",
        "--target",
        "target",
        "--out",
        tmp_path / "out",
    ]
    _, said, _ = call("audit.py", *flags, "--prediction-column", "shy", "reader", "follower")
    assert said.index("| follower") < said.index("| reader") < said.index("| shy") < said.index("Does the data")
    assert "changes the ranking: reader passes follower" in said and "d/held-out.jsonl" in said.splitlines()[0]
    shy = json.loads((tmp_path / "out/audit.json").read_text())["models"]["shy"]
    assert (shy["accuracy"], shy["accuracy_of_all_rows"]) == (100, 50)
    report = (tmp_path / "out/report.md").read_text("utf-8")
    assert "train_head.py" not in report and "Reliance on each cue" not in report
