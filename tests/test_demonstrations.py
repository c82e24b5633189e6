"""--demonstrations: what goes with each input, and a run that keeps them."""

import pytest
from conftest import jsonl, ok, put, refused

from data.tasks import NLI, TASKS, Row
from model.demonstrations import with_demonstrations
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer

SOLVED = [
    Row({"id": f"{label}{n}", "premise": f"The {label} {n}.", "hypothesis": "The baker left.", "label": label})
    for label in NLI
    for n in range(4)
]
ROW = Row({"id": "x", "premise": "The pilot waited.", "hypothesis": "The nurse slept."})


@pytest.fixture
def tokenizer(tiny):
    return Tokenizer(tiny / "mlm/tokenizer.json")


def encoded(tokenizer, row, solved=SOLVED, **options):
    plain = make_prompt(tokenizer, TASKS["mnli"], NLI_TEMPLATE, NLI_VERBALIZER, **options)
    return with_demonstrations(plain, tokenizer, TASKS["mnli"], solved).encode(row), plain.encode(row)


def test_one_of_each_label_follows_the_input_with_its_word(tokenizer):
    example, _ = encoded(tokenizer, ROW, SOLVED[::4])
    assert tokenizer.decode(example.inputs[0].ids) == (
        "<s>The pilot waited?<mask>, the nurse slept.</s>The entailment 0? Yes, the baker left.</s>"
        "The neutral 0? Maybe, the baker left.</s>The contradiction 0? No, the baker left.</s>"
    )


def test_they_are_drawn_by_seed_and_id_and_are_never_the_row_itself(tokenizer):
    def shown(row, seed):
        return tokenizer.decode(encoded(tokenizer, row, seed=seed)[0].inputs[0].ids).partition("</s>")[2]

    assert shown(ROW, 1) == shown(ROW.replaced({"premise": "Another.", "label": "neutral"}), 1)
    assert len({shown(ROW, seed) for seed in range(9)}) > 5
    assert len({shown(ROW.replaced({"id": str(n)}), 1) for n in range(9)}) > 5
    assert not any("entailment 0" in shown(SOLVED[0].replaced({"id": str(n)}), 1) for n in range(40))


@pytest.mark.parametrize("max_length", [10, 20, 30, 45, 60])
def test_they_are_shortened_first_and_the_mask_never(tokenizer, max_length):
    example, plain = encoded(tokenizer, ROW, max_length=max_length)
    (x,), (alone,) = example.inputs, plain.inputs
    assert example.cut and len(x.ids) <= max_length and x.ids[: len(alone.ids)] == alone.ids
    assert [n for n, token in enumerate(x.ids) if token == tokenizer.mask] == list(x.read)
    if max_length >= 45:
        assert len(x.ids) == max_length and all(word in x.ids[len(alone.ids) :] for (word,) in example.answers)


def test_a_run_keeps_them_so_that_predict_needs_no_other_file(base, corpora, tmp_path):
    train = ["train_prompt.py", "--task", "mnli", *base, "--steps", 2]
    ok(*train, "--demonstrations", put(tmp_path / "solved.jsonl", SOLVED), "--out", tmp_path / "run")
    ok(*train, "--out", tmp_path / "plain")
    (tmp_path / "solved.jsonl").unlink()
    predict = ["predict.py", "--model", tmp_path / "run", "--data", corpora / "mnli/16-42/dev.jsonl", "--out"]
    ok(*predict, tmp_path / "p.jsonl")
    own = jsonl(tmp_path / "run/predictions/dev.jsonl")
    assert jsonl(tmp_path / "p.jsonl") == own != jsonl(tmp_path / "plain/predictions/dev.jsonl")
    put(tmp_path / "run/demonstrations.jsonl", SOLVED[::4])
    assert "no longer gives" in refused(*predict, tmp_path / "q.jsonl")


def test_bad_demonstrations_are_refused_before_any_weights_load(base, corpora, tmp_path, monkeypatch):
    monkeypatch.setattr("running.finetune.load_model", None)
    train = ["train_prompt.py", *base, "--out", tmp_path / "run", "--demonstrations", tmp_path / "solved.jsonl"]
    put(tmp_path / "solved.jsonl", SOLVED[:8])
    assert "no row with the label 'contradiction'" in refused(*train, "--task", "mnli")
    assert "COPA has none" in refused(*train, "--task", "copa")
    put(tmp_path / "solved.jsonl", [*SOLVED, ROW | {"label": "maybe"}])
    assert "solved.jsonl:13: the label 'maybe'" in refused(*train, "--task", "mnli")
    put(tmp_path / "solved.jsonl", [*SOLVED[4:], jsonl(corpora / "mnli/16-42/train.jsonl")[0] | {"label": NLI[0]}])
    assert "train.jsonl:1; add one" in refused(*train, "--task", "mnli") and not (tmp_path / "run").exists()
