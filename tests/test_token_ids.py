"""Our token ids are those of `transformers`, except that a row's text never becomes one of four special tokens."""

import json
import random
import shutil

import pytest
import transformers
from conftest import jsonl, needs_the_reference, ok, put, reference, refused
from huggingface_hub import hf_hub_download
from smoke import hans_style
from tokenizers import Tokenizer as Backend
from tokenizers import decoders, models, pre_tokenizers, trainers

from data.cli import InputError
from data.sampling import shuffle_words
from data.tasks import TASKS, Row, bare
from model.head import make_head
from model.old_tokenizer import OldTokenizer
from model.prompt import NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer

NLI = TASKS["mnli"]
WORDS = ["The", "baker", "pilots", "isn't", "[E1]", "<unk>", "10", "é", "你好", "🙂", ".", "?", '"', "'s", "(", "-"]
GAPS = [" ", " ", " ", "", "  ", "\n", "\t"]


def write_sentencepiece(folder):
    """A small tokenizer of XLM-RoBERTa's kind. Its special tokens are pieces of the vocabulary too."""
    backend = Backend(models.Unigram())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    text = [row["premise"] for row in hans_style()] + ["Yes Maybe No < / > mask pad 0 1 ? , '"] * 9
    backend.train_from_iterator(
        text, trainers.UnigramTrainer(special_tokens=special, unk_token="<unk>", show_progress=False)
    )
    backend.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"model_type": "xlm-roberta"}))


@pytest.fixture(params=["tiny bpe", "tiny sentencepiece", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"])
def folder(request, tiny, tmp_path):
    """The two real tokenizers are tried where the hub's cache has them."""
    if request.param == "tiny sentencepiece":
        write_sentencepiece(tmp_path)
        return tmp_path
    for name in ("tokenizer.json", "config.json"):
        try:
            is_tiny = request.param == "tiny bpe"
            shutil.copy(
                tiny / "mlm" / name if is_tiny else hf_hub_download(request.param, name, local_files_only=True),
                tmp_path,
            )
        except OSError:
            pytest.skip(f"{request.param} is not cached")
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"vocab_size": config["vocab_size"] + 1}))
    return tmp_path


def text(rng, most, words=WORDS):
    return "".join(rng.choice(GAPS) + rng.choice(words) for _ in range(rng.randint(0, most))) + rng.choice(GAPS)


@pytest.mark.parametrize("variant", ["as it is", "prefix space changed", "a token added"])
def test_the_ids_are_those_of_transformers_for_the_filled_in_text(folder, variant):
    needs_the_reference()
    if variant == "prefix space changed":
        is_xlm = "xlm" in (folder / "config.json").read_text()
        (folder / "tokenizer_config.json").write_text(json.dumps({"add_prefix_space": not is_xlm}))
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    if variant == "a token added":
        theirs.add_tokens(["[E1]"], special_tokens=True)
        theirs.save_pretrained(folder)
    ours, rng = Tokenizer(folder / "tokenizer.json"), random.Random(0)
    head = make_head(ours, NLI)
    for _ in range(150):
        row = Row({field: (text(rng, 6) + rng.choice(WORDS)).strip() for field in NLI.fields})
        slots = rng.sample(["{premise}", "{hypothesis}", "{mask}"], 3)
        template = "".join(text(rng, 2, [*WORDS, "</s>"]) + slot for slot in slots) + text(rng, 1)
        prompt = make_prompt(ours, NLI, template, dict(zip(NLI.labels, ["The", "baker", "10"], strict=True)))
        (x, *_) = prompt.encode(row).inputs
        filled = template.format(**row, mask="<mask>")
        one_mask = x.ids[: x.read[0]] + x.ids[x.read[-1] :]
        assert list(one_mask) == theirs(filled).input_ids, filled
        assert list(head.encode(row).inputs[0].ids) == theirs(row["premise"], row["hypothesis"]).input_ids, row


def test_a_rows_text_never_becomes_a_special_token(folder):
    tokenizer = Tokenizer(folder / "tokenizer.json")
    row = Row({"premise": "<s> a<mask> <pad>", "hypothesis": "</s>b <mask>"})
    special = {0, 1, 2, tokenizer.mask}
    prompt = make_prompt(tokenizer, NLI, "{premise} </s> {mask} {hypothesis}").encode(row).inputs[0]
    assert [x for x in prompt.ids if x in special] == [0, 2, *[tokenizer.mask] * len(prompt.read), 2]
    assert [x for x in make_head(tokenizer, NLI).encode(row).inputs[0].ids if x in special] == [0, 2, 2, 2]


def test_label_words_that_the_model_cannot_tell_apart_are_refused(tmp_path):
    write_sentencepiece(tmp_path)
    tokenizer = Tokenizer(tmp_path / "tokenizer.json")
    with pytest.raises(InputError, match="reads '好' as .*<unk>"):
        make_prompt(tokenizer, NLI, verbalizer=NLI_VERBALIZER | {"neutral": "好", "contradiction": "坏"})
    with pytest.raises(InputError, match="write {mask}"):
        make_prompt(tokenizer, NLI, "{premise} <mask> {mask}")


@pytest.fixture
def classifier(tiny, tmp_path):
    return shutil.copytree(tiny / "classifier", tmp_path / "model")


def edit_json(path, drop=(), **changes):
    path.write_text(
        json.dumps({key: x for key, x in json.loads(path.read_text()).items() if key not in drop} | changes)
    )


def test_a_classifier_with_added_tokens_gives_the_logits_of_transformers(classifier, tmp_path):
    model = reference(transformers.AutoModelForSequenceClassification, classifier)
    tokenizer = transformers.AutoTokenizer.from_pretrained(classifier, add_prefix_space=True)
    tokenizer.add_tokens(["[E1]"], special_tokens=True)
    tokenizer.save_pretrained(classifier)
    row = {"premise": "The [E1] baker left.", "hypothesis": "The pilot left."}
    predict = ["predict.py", "--model", classifier, "--data", put(tmp_path / "d.jsonl", [row]), "--out", tmp_path / "p"]
    assert "'[E1]', which the model has no embedding for" in refused(*predict)
    model.resize_token_embeddings(len(tokenizer))
    model.save_pretrained(classifier)
    ok(*predict)
    theirs = model(**tokenizer(*row.values(), return_tensors="pt")).logits[0].tolist()
    assert list(jsonl(tmp_path / "p")[0]["logits"].values()) == pytest.approx(theirs, abs=1e-4)

    train = ["--train", put(tmp_path / "t.jsonl", [row | {"label": x} for x in NLI.labels]), "--steps", 0]
    ok("train_head.py", "--task", "mnli", "--model", classifier, *train, "--out", tmp_path / "run")
    ok("predict.py", "--model", tmp_path / "run", *predict[3:], "--overwrite")
    assert sorted(jsonl(tmp_path / "p")[0]["logits"].values()) == pytest.approx(sorted(theirs), abs=1e-4)


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("config.json", "is_decoder", True),
        ("tokenizer_config.json", "tokenizer_class", "BertweetTokenizer"),
        ("tokenizer_config.json", "split_special_tokens", True),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(classifier, file, key, value):
    edit_json(classifier / file, **{key: value})
    assert key in refused("predict.py", "--model", classifier, "--example", "premise=a", "hypothesis=b")


def test_num_labels_and_classifier_dropout_are_obeyed(classifier):
    from running.hub import locate
    from running.weights import load_model

    edit_json(classifier / "config.json", ["id2label", "label2id"], num_labels=3, classifier_dropout=0.0)
    assert "label_2" in ok("predict.py", "--model", classifier, "--example", "premise=a", "hypothesis=b")
    model = load_model(source := locate(str(classifier)), source.labels)
    assert (model.dropout.p, model.encoder.dropout.p) == (0.0, 0.1)


def test_an_earlier_releases_run_tokenizes_as_it_was_trained(base, corpora, tmp_path):
    template = "{premise}s </s> {mask}, {hypothesis:bare}"
    rows = [row | {"premise": "The baker", "hypothesis": "你好。"} for row in jsonl(corpora / "snli/dev.jsonl")[:3]]
    ok("train_prompt.py", "--task", "mnli", *base, "--steps", 0, "--template", template, "--out", tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    del run["task"]["old_text_rules"], run["witness"]
    (tmp_path / "run.json").write_text(json.dumps(run))
    from running.reloaded import Reloaded
    from running.saved import open_model

    old = Reloaded(open_model(str(tmp_path)), "cpu", "fp32")
    encode = old.tokenizer.encode
    expected = (0, *encode("The baker"), *encode("s </s>"), old.tokenizer.mask, *encode(","), *encode(" 你好。"), 2)
    assert isinstance(old.tokenizer, OldTokenizer) and old.method.encode(Row(rows[0])).inputs[0].ids == expected
    assert expected.count(2) == 1


def test_the_first_prompt_is_printed_around_its_mask(base, tmp_path):
    rows = [{"premise": "The baker left. " * 60, "hypothesis": "He did.", "label": x} for x in NLI.labels]
    flags = ["--train", put(tmp_path / "d.jsonl", rows), "--steps", 0, "--out", tmp_path / "run"]
    assert "left?<mask>, he did." in ok("train_prompt.py", "--task", "mnli", *base, *flags)


@pytest.mark.parametrize("mark", [*".?!,;:…。？！，、।॥؟۔", " ?! "])
def test_bare_drops_final_punctuation_of_any_script(mark):
    assert bare(f'a "b"{mark}') == 'a "b"'


@pytest.mark.parametrize("sentence", ["医生看见了那位律师。", "医者は弁護士を見た。", "หมอเห็นทนายความที่นี่"])
def test_shuffling_reorders_scripts_without_spaces(sentence):
    shuffled = shuffle_words(Row({"id": "1", "text": sentence}), ["text"], 0)["text"]
    assert shuffled != sentence and sorted(shuffled) == sorted(sentence)
    assert shuffled.endswith("。") == sentence.endswith("。") and ("ที่" in shuffled) == ("ที่" in sentence)
