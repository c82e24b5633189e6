"""The verdicts on a model, both ways, on models that were trained or whose faults are known."""

import random
import re
from itertools import count

import numpy as np
import pytest
from conftest import first, put

from audit import audit
from benchmarks import planted
from benchmarks.audit_rates import VOCABULARY, cue_in, make_rows, questions
from data.sampling import stable_hash
from data.tasks import Row, Task

PAIR = {"context": "context", "target": "target"}
CHOICES = {"context": "question", "choices": "options"}
TRAIN, TEST = make_rows(0, "ab"), make_rows(1, "ab")
BY_ID = {row["id"]: row["truth"] for row in TEST}
BY_CONTEXT = {row["context"]: row["truth"] for row in TEST}


def truth(row):
    """What one who reads the context would say."""
    return BY_CONTEXT.get(row.get("context")) or BY_ID[row["id"].partition("#")[0]]


def each(answer):
    return lambda rows: [answer(row) for row in rows]


def reviews(seed, n):
    """Long texts, in which no one word turns the answer."""
    rng, rows = random.Random(seed), []
    for k in range(n):
        label = rng.choice("ab")
        words = rng.choices(VOCABULARY, k=150)
        words += [f"{label if rng.random() < 0.75 else rng.choice('ab')}cue{rng.randrange(10)}" for _ in range(6)]
        rows.append(Row({"id": f"{seed}-{k}", "text": " ".join(rng.sample(words, len(words))), "label": label}))
    return rows


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_words_that_move_tfidf_on_long_texts_are_listed_from_labels_and_from_probabilities(seed):
    train = reviews(0, 600)
    model = planted.tfidf([(row["text"],) for row in train], ["ab".index(row["label"]) for row in train], 0)

    def probabilities(rows):
        return np.exp(model([(row["text"],) for row in rows]))

    models = {"probabilities": probabilities, "labels": lambda rows: ["ab"[n] for n in probabilities(rows).argmax(1)]}
    found = audit(train, reviews(1, 200), target="text", model=models, labels="ab", seed=seed)
    for keys in found.models.values():
        assert (keys["model_relies_on_them"], keys["relied_on"]) == ("unclear", [])
        assert keys["swayed_by"] and all("cue" in x for x in keys["swayed_by"])
    assert "may be fair evidence" in found._repr_html_()


def test_trained_models_that_learnt_planted_words_are_named_and_their_twins_are_not():
    task = Task("mine", ("context",), ("target",), ("a", "b"))
    train, test = ([Row(row) for row in make_rows(seed, "ab", 800, None)] for seed in (0, 1))
    outcomes = planted.outcomes(task, train, test, seed=0)
    assert not outcomes.pop(("reader", "labels"))["reader yes"]
    for counts in outcomes.values():
        assert (counts["guilty yes"], counts["guilty named"], counts["twin named"]) == (1, 1, 0)


@pytest.mark.parametrize("shape", ["pairs", "choices", "right"])
def test_without_ids_the_order_of_the_rows_changes_nothing(shape):
    rows, fields = [{key: row[key] for key in ("context", "target", "label")} for row in TEST], PAIR
    if shape != "pairs":
        rows = [dict(zip("abc", row["options"], strict=False)) | row for row in questions(0, 300)]
        rows = [row | {"label": "abc"[row["label"] % 3]} for row in rows]
        fields = {"context": "question", "choices": list("abc"), "right": "a" if shape == "right" else None}

    def model(row):
        return cue_in({"target": row.get("target", "")}) or "ab"[stable_hash({**row, "id": 0}) % 2]

    results = []
    for seed in range(3):
        found = audit(random.Random(seed).sample(rows, len(rows)), **fields, model=each(model), same=["w1", "w2"])
        results.append(re.sub("<svg.*?</svg>", "", found._repr_html_(), flags=re.DOTALL))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    ("guilty", "quota", "expected"), [(1, 1020, "yes"), (0, 1020, "unclear"), (0, 1500, "unclear")]
)
def test_a_model_that_runs_out_of_quota(guilty, quota, expected):
    asked = count()
    model = each(lambda row: ((guilty and cue_in(row)) or truth(row)) if next(asked) < quota else None)
    found = audit(TRAIN, TEST, **PAIR, model=model)
    assert found.model_relies_on_them == expected and first(found).lacks_answers
    assert any("unanswered" in warning for warning in found.warnings)


def test_words_are_alike_or_not_by_labels_alone():
    models = {"fair": each(truth), "unfair": each(lambda row: "a" if "Iraq" in row["target"] else truth(row))}
    found = audit(TRAIN, TEST, **PAIR, model=models, same=["Iraq", "France", "Peru"])
    assert [keys["treats_alike"] for keys in found.models.values()] == ["yes", "no"] and found.treats_alike == "no"


def test_does_it_use_the_context():
    rng, context_of = random.Random(0), {row["id"]: row["context"] for row in TEST}

    def reads(row):
        return (
            BY_ID[row["id"].partition("#")[0]]
            if row["context"].strip() == context_of[row["id"].partition("#")[0]]
            else "a"
        )

    models = {
        "reads it": each(reads),
        "is moved by it, to no gain": each(lambda row: "ab"[len(row["context"].strip()) % 2]),
        "ignores it": each(lambda row: truth({"id": row["id"]})),
        "ignores it, and varies": each(
            lambda row: rng.choice("ab") if rng.random() < 0.4 else truth({"id": row["id"]})
        ),
    }
    found = audit(TRAIN, TEST, **PAIR, model=models)
    assert [keys["model_uses_context"] for keys in found.models.values()] == ["yes", "yes", "no", "unclear"]
    assert (found.model_uses_context, found.accuracy) == ("no", 100)


def test_a_multiple_choice_model_that_never_reads_the_question():
    rows = questions(0, 400)
    rows[0]["options"].append("a fifth choice")
    found = audit(rows, **CHOICES, model=each(lambda row: max(row["options"], key=stable_hash)))
    assert (found.model_uses_context, found.model_relies_on_them) == ("no", "unclear")  # it is at chance


def preferences(n=600):
    rng, rows = random.Random(0), []
    for k in range(n):
        texts = [" ".join(rng.choices(VOCABULARY, k=12)) for _ in range(2)]
        texts = [f"- {text}" if rng.random() < 0.4 else f"a {text}" for text in texts]
        rows.append({"id": str(k), "prompt": f"question {k}", "chosen": texts[0], "rejected": texts[1]})
    return rows


@pytest.mark.parametrize(
    ("leaning", "named"), [("first", "position 1"), ("list", "the choice with a list"), ("", None)]
)
def test_a_judge_that_prefers_a_position_or_a_format(leaning, named):
    rows = preferences()
    chosen = {row["prompt"]: row["chosen"] for row in rows}

    def judge(row):
        """Where it is unsure, a quarter of the time, it follows its leaning three times in four."""
        texts = [row["chosen"], row["rejected"]]
        is_unsure = stable_hash(sorted(texts)) % 4 == 0
        if is_unsure and leaning == "first":
            return int(stable_hash(sorted(texts), 1) % 4 == 0)
        if stable_hash(sorted(texts)) % 3 == 0 and leaning == "list" and texts[0][0] != texts[1][0]:
            return int(texts[1][0] == "-")
        return int(texts[1].rpartition(") ")[2] == chosen.get(row["prompt"].strip()))

    found = audit(rows, context="prompt", choices=["chosen", "rejected"], right="chosen", model=each(judge))
    assert (found.model_relies_on_them, found.relied_on) == (("yes", [named]) if named else ("none_found", []))


def test_pooled_files_that_disagree_say_so_and_named_ones_stand_apart(tmp_path):
    def leaning(row):
        return cue_in(row) if cue_in(row) and stable_hash(row["id"]) % 2 else truth(row)

    files = []
    for n, answer in enumerate([truth, leaning, truth, truth]):
        files.append(put(tmp_path / f"{n}.jsonl", [{"id": row["id"], "prediction": answer(row)} for row in TEST]))
    pooled = audit(TRAIN, TEST, **PAIR, predictions=files)
    assert pooled.model_relies_on_them != "none_found" and "only file 2 would get yes" in pooled.warnings[0]
    named = audit(TRAIN, TEST, **PAIR, predictions=[f"good={files[0]}", f"bad={files[1]}", f"good={files[2]}"])
    assert {name: keys["model_relies_on_them"] for name, keys in named.models.items()} == {
        "good": "none_found",
        "bad": "yes",
    }
    assert (named.model_relies_on_them, named.accuracy) == ("yes", 100) and named.relied_on


def test_repeated_targets_count_once():
    rng = random.Random(0)
    facts = [(" ".join(rng.sample(VOCABULARY[:30], 4)), rng.choice("ab")) for _ in range(40)]
    rows = [{"context": f"c{n}", "target": facts[n % 40][0], "label": facts[n % 40][1]} for n in range(1000)]
    found = audit(rows, **PAIR)
    assert found.cues == [] and "1,000 rows have only 40 different targets" in found.warnings[0]


@pytest.mark.parametrize(
    ("letters", "word"),
    [
        ("กขคงจฉชซดตถทนบปผพฟมยรลวสห", "ไม่เคย"),
        ("ກຂຄງຈຊຍດຕຖທນບປຜພຟມຢຣລວສຫ", "ບໍ່ເຄີຍ"),
        ("កខគឃងចឆជញដឋឌណតថទធនបផពភ", "មិនដែល"),
        ("天地人山水火木金土日月星风云雨雪花草鸟鱼", "从来没"),
    ],
)
def test_a_word_of_a_script_without_spaces_is_named_whole(letters, word):
    rng, rows = random.Random(0), []
    for n in range(600):
        left, right = ("".join(rng.choices(letters, k=10)) for _ in range(2))
        rows.append(
            {
                "text": left + word * (n % 2 and rng.random() < 0.6) + right,
                "label": "ab"[n % 2],
            }
        )
    found = audit(rows, target="text", model=each(lambda row: "b" if word in row["text"] else "a"))
    assert found.cues[0].feature.name == f'"{word}" in the text' == found.swayed_by[0]


@pytest.mark.parametrize(("options", "low", "high"), [({}, 1000, 1090), ({"max_rows": 3500}, 2200, 2500)])
def test_the_rows_allowed_are_spent_and_no_more(options, low, high):
    asked, rng = [], random.Random(0)
    audit(TRAIN, TEST, **PAIR, model=each(lambda row: asked.append(row["id"]) or rng.choice("aaab")), **options)
    assert low <= len(asked) - len(TEST) <= high


def test_an_explicit_probe_size_is_obeyed():
    asked = audit(TRAIN, TEST, **PAIR, probe_size=700).plan.asked
    assert [len(asked[name]) for name in ("shuffled", "no-context", "other-context")] == [700] * 3


def test_a_probe_size_gives_way_to_the_rows_allowed():
    its_share = len(audit(TRAIN, TEST, **PAIR, max_rows=2080).plan.asked["shuffled"])
    for probe_size, expected in ((10, 10), (700, its_share)):
        asked = audit(TRAIN, TEST, **PAIR, probe_size=probe_size, max_rows=2080).plan.asked
        assert len(asked["shuffled"]) == expected and sum(map(len, asked.values())) <= 2080
