"""Templates, truncation, heads, and COPA's batched scores against a slow, obvious version."""

import pytest
import torch

from data.cli import InputError
from data.reader import read_examples
from data.sampling import shuffle_words
from data.tasks import TASKS, Row, mirror
from model.head import make_head
from model.packing import Input
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.templates import COPA_TEMPLATES
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model

NLI = {"template": NLI_TEMPLATE, "verbalizer": NLI_VERBALIZER, "max_length": 512, "decoding": "one-pass"}
COPA = NLI | {"template": COPA_TEMPLATES["plain"]}
HEAD = {"input": "full", "seed": 0, "max_length": 512}
ITEM = Row({"premise": "It fell.", "question": "cause", "choice1": "He left.", "choice2": "She slept.", "id": "1"})


def prompt_method(tokenizer, task, settings):
    return make_prompt(tokenizer, task, **settings)


def head_method(tokenizer, task, settings):
    return make_head(tokenizer, task, settings["input"], settings["max_length"], settings["seed"])


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return Tokenizer(tiny / "mlm/tokenizer.json")


@pytest.fixture(scope="module")
def model(tiny):
    return load_model(locate(str(tiny / "mlm")))


def test_special_tokens_and_braces_in_a_sentence_stay_text(tokenizer):
    row = Row({"premise": "a <mask> {mask} </s> 42", "hypothesis": "{premise} <s>"})
    (x,) = prompt_method(tokenizer, TASKS["mnli"], NLI).encode(row).inputs
    assert [x.ids.count(n) for n in (tokenizer.bos, tokenizer.mask, tokenizer.eos)] == [1, 1, 1]
    assert tokenizer.decode(x.ids) == "<s>a <mask> {mask} </s> 42?<mask>, {premise} <s></s>"


def test_truncation_shortens_the_longest_field_and_spares_the_mask(tokenizer):
    row = Row({"premise": "the baker " * 500, "hypothesis": "the pilot laughed"})
    example = prompt_method(tokenizer, TASKS["mnli"], NLI | {"max_length": 20}).encode(row)
    (x,) = example.inputs
    assert example.cut and len(x.ids) == 20 and x.ids[x.read[0]] == tokenizer.mask
    assert tokenizer.decode(x.ids).endswith("?<mask>, the pilot laughed</s>")


@pytest.mark.parametrize(
    ("task", "mode", "expected"),
    [
        ("snli", "full", "<s>P.</s></s>H.</s>"),
        ("snli", "partial", "<s>H.</s>"),
        ("dnli", "full", "<s>P. H.</s></s>U.</s>"),
        ("copa", "full", "<s>P. What was the cause of this?</s></s>He left.</s>"),
        ("copa", "partial", "<s>He left.</s>"),
    ],
)
def test_what_a_head_sees(tokenizer, task, mode, expected):
    row = ITEM.replaced({"premise": "P.", "hypothesis": "H.", "update": "U."})
    example = head_method(tokenizer, TASKS[task], HEAD | {"input": mode}).encode(row)
    assert tokenizer.decode(example.inputs[0].ids) == expected


def test_shuffling_keeps_the_words_and_the_final_punctuation():
    row = Row({"id": "a", "text": "one two three four five six seven ?!", "other": "x y z"})
    mixed = shuffle_words(row, ["text"], 0)
    assert mixed["text"].endswith(" ?!") and sorted(mixed["text"].split()) == sorted(row["text"].split())
    assert mixed["other"] == "x y z" and mixed == shuffle_words(row, ["text"], 0)
    others = [row, shuffle_words(row, ["text"], 1), shuffle_words(row.replaced({"id": "b"}), ["text"], 0)]
    assert all(other["text"] != mixed["text"] for other in others)


def test_copa_patterns_and_mirroring(tokenizer):
    def text(pattern, row):
        example = prompt_method(tokenizer, TASKS["copa"], COPA | {"template": COPA_TEMPLATES[pattern]}).encode(row)
        assert [tokenizer.decode(answer) for answer in example.answers] == [" he left", " she slept"]
        return tokenizer.decode(example.inputs[0].ids).replace("<mask>", "")

    assert text("plain", ITEM) == "<s> he left or she slept ? It fell because .</s>"
    assert (
        text("quoted", ITEM.replaced({"question": "effect"})) == '<s> " he left " or " she slept "? It fell , so .</s>'
    )
    swapped = mirror(ITEM.replaced({"label": "choice1"}))
    assert swapped[swapped["label"]] == "He left." == swapped["choice2"]


def log_probs_at(model, ids, positions):
    return model([Input(tuple(ids), tuple(positions))]).log_softmax(-1)


def slow_score(model, x, answer, decoding):
    ids, todo, total = list(x.ids), dict(zip(x.read, answer, strict=True)), 0.0
    while todo:
        scores = {at: row[todo[at]].item() for at, row in zip(todo, log_probs_at(model, ids, todo), strict=True)}
        for at in list(todo) if decoding == "one-pass" else [max(scores, key=scores.get)]:
            total += scores[at]
            ids[at] = todo.pop(at)
    return total


def slow_loss(model, example):
    x = max(example.inputs, key=lambda x: len(x.read))
    log_probs = log_probs_at(model, x.ids, x.read)
    ce = [-sum(log_probs[n, token] for n, token in enumerate(answer)) / len(answer) for answer in example.answers]
    return sum((1 + ce[example.label] - wrong).clamp(min=0) for n, wrong in enumerate(ce) if n != example.label)


@pytest.mark.parametrize("decoding", ["one-pass", "likeliest-first"])
@pytest.mark.parametrize("task", ["copa", "snli"])
def test_batched_scores_and_loss_match_one_example_at_a_time(tokenizer, model, corpora, task, decoding):
    long_words = {"verbalizer": {"entailment": "Yes", "neutral": "Perhaps", "contradiction": "Not so"}}
    method = prompt_method(
        tokenizer, TASKS[task], (COPA if task == "copa" else NLI | long_words) | {"decoding": decoding}
    )
    examples = [method.encode(row) for row in read_examples(corpora / task / "dev.jsonl", TASKS[task])[:6]]
    assert len({len(answer) for answer in examples[0].answers}) > 1
    slow = [[slow_score(model, *pair, decoding) for pair in zip(e.inputs, e.answers, strict=True)] for e in examples]
    torch.testing.assert_close(method.logits(model, examples), torch.tensor(slow))
    torch.testing.assert_close(method.logits(model, examples[::-1]).flip(0), torch.tensor(slow))
    losses = method.loss(model, examples), sum(slow_loss(model, e) for e in examples) / len(examples)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, model.lm_dense.weight) for loss in losses))


def test_identical_choices_tie_exactly(tiny, tokenizer, model):
    row = ITEM.replaced({"choice2": ITEM["choice1"]})
    head = load_model(locate(str(tiny / "mlm")), ["score"])
    for build, settings, scorer in ((prompt_method, COPA, model), (head_method, HEAD, head)):
        method = build(tokenizer, TASKS["copa"], settings)
        logits = method.logits(scorer, [method.encode(ITEM), method.encode(row)])
        assert logits[1, 0] == logits[1, 1] and logits[0, 0] != logits[0, 1]


@pytest.mark.parametrize(("build", "settings"), [(prompt_method, COPA), (head_method, HEAD)])
def test_a_choice_too_long_to_fit_names_its_row(tokenizer, build, settings):
    with pytest.raises(InputError, match="items.jsonl:7: .* too long"):
        build(tokenizer, TASKS["copa"], settings).encode(Row(ITEM | {"choice2": "the baker " * 400}, "items.jsonl:7"))


def test_a_shuffled_copa_prompt_shuffles_the_choices_and_their_answers_alike(tokenizer):
    item = ITEM.replaced({"premise": "the baker left today", "choice1": "the pilot thanked a nurse again"})
    example = make_prompt(tokenizer, TASKS["copa"], COPA["template"], input_mode="shuffled").encode(item)
    answer, text = tokenizer.decode(example.answers[0]), tokenizer.decode(example.inputs[0].ids)
    assert answer.split() != item["choice1"].split() and sorted(answer.split()) == sorted(item["choice1"].split())
    assert answer in text and item["premise"] in text
