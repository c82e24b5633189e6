"""Our RoBERTa against that of `transformers`."""

import shutil

import pytest
import torch
import torch.nn.functional as F
import transformers
from conftest import reference
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file, save_file

from data.cli import InputError
from data.files import WEIGHTS
from data.tasks import NLI, TASKS, Row
from model.kernels import Linear, clear_gradients, dropout, gelu
from model.packing import Input
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model, their_name


def random_inputs(lengths, vocabulary, first_token=False):
    torch.manual_seed(0)
    bodies = [torch.randint(5, vocabulary, (n - 2,)).tolist() for n in lengths]
    return [Input((0, *b, 2), (0,) if first_token else (1, len(b))[: 1 + n % 2]) for n, b in enumerate(bodies)]


def their_logits(model, inputs):
    width = max(len(x.ids) for x in inputs)
    ids = torch.tensor([[*x.ids, *[1] * (width - len(x.ids))] for x in inputs])
    logits = model(ids, attention_mask=ids != 1).logits
    return logits if logits.ndim == 2 else torch.cat([logits[n, list(x.read)] for n, x in enumerate(inputs)])


@pytest.mark.parametrize("head", ["mlm", "classifier"])
@pytest.mark.parametrize("lengths", [(7, 512, 3, 40), (9, 9), (5,)])
@pytest.mark.parametrize("kept_gradients", [False, True])
def test_logits_and_gradients_match_transformers(tiny, head, lengths, kept_gradients):
    source = locate(str(tiny / head))
    auto = transformers.AutoModelForMaskedLM if head == "mlm" else transformers.AutoModelForSequenceClassification
    ours, theirs = load_model(source, source.labels or None), reference(auto, tiny / head)
    if kept_gradients:  # as in training, where the embeddings' are added sparsely
        ours(random_inputs((8,), ours.config.vocab_size)).sum().backward()
        clear_gradients(ours)
    inputs = random_inputs(lengths, ours.config.vocab_size, first_token=head != "mlm")
    mine, expected = ours(inputs), their_logits(theirs, inputs)
    torch.testing.assert_close(mine, expected, atol=1e-5, rtol=1e-5)
    for logits in (mine, expected):
        F.cross_entropy(logits, torch.ones(len(logits), dtype=torch.long)).backward()
    for name, p in ours.named_parameters():
        torch.testing.assert_close(p.grad, theirs.get_parameter(their_name(name)).grad, atol=1e-5, rtol=1e-4)


def test_plain_attention_matches_the_fast_one_and_transformers(tiny):
    model = load_model(locate(str(tiny / "mlm")))
    inputs = random_inputs((6, 17, 11), 300)
    torch.testing.assert_close(model.encoder(inputs, maps=[]), model.encoder(inputs), atol=1e-5, rtol=1e-5)
    theirs, maps = reference(transformers.AutoModelForMaskedLM, tiny / "mlm", attn_implementation="eager"), []
    model.encoder([Input(inputs[1].ids, tuple(range(17)))], maps)
    expected = theirs(torch.tensor([inputs[1].ids]), output_attentions=True).attentions
    torch.testing.assert_close(torch.stack(maps), torch.stack(expected), atol=1e-6, rtol=1e-5)


def test_label_words_alone_give_the_whole_vocabularys_logits(tiny):
    model, inputs, words = load_model(locate(str(tiny / "mlm"))), random_inputs((6, 9), 300), torch.tensor([9, 5, 77])
    torch.testing.assert_close(model(inputs, words), model(inputs)[:, words])


def test_the_cpu_kernels_compute_what_pytorchs_do(monkeypatch):
    monkeypatch.setattr("model.kernels.AS_CONVOLUTION", True)
    layer, x = Linear(64, 48), torch.randn(400, 64, requires_grad=True)
    torch.testing.assert_close(gelu(x.detach().clone()), F.gelu(x))
    ours, plain = layer(x), F.linear(x, layer.weight, layer.bias)
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-5)
    gradients = [torch.autograd.grad(y.square().mean(), [x, layer.weight, layer.bias]) for y in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)
    dropped = dropout(torch.ones(250_001, 4), 0.1)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.003)  # each quarter of a draw


def test_a_classifiers_outputs_are_matched_by_name(tiny):
    source, inputs = locate(str(tiny / "classifier")), random_inputs((6, 9), 300, first_token=True)
    assert source.labels == NLI[::-1]
    torch.testing.assert_close(load_model(source, NLI)(inputs), load_model(source, source.labels)(inputs).flip(1))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda w: w.pop("lm_head.dense.weight"), "lm_head.dense.weight is missing"),
        (lambda w: w.update(extra=torch.zeros(1)), "extra is unexpected"),
        (lambda w: w.update({"lm_head.bias": torch.zeros(1)}), "lm_head.bias has the wrong shape"),
    ],
)
def test_loading_is_strict(tiny, tmp_path, change, fault):
    shutil.copytree(tiny / "mlm", tmp_path, dirs_exist_ok=True)
    change(weights := load_file(tiny / "mlm" / WEIGHTS))
    save_file(weights, tmp_path / WEIGHTS)
    with pytest.raises(InputError, match=fault):
        load_model(locate(str(tmp_path)))


@pytest.fixture(scope="module")
def real():
    try:
        (source := locate("FacebookAI/roberta-base")).file(WEIGHTS)
    except InputError:
        pytest.skip("roberta-base is not cached and can't be downloaded")
    return source


@torch.no_grad()
def test_real_roberta_base_matches_transformers(real):
    encode = Tokenizer(real.file("tokenizer.json")).encode
    text = encode("The ferry leaves the harbour at six, and the bakery has sold out of bread by nine. " * 40)
    inputs = [Input((0, *text[: n // 2], 50264, *text[n // 2 + 1 : n - 2], 2), (n // 2 + 1,)) for n in (12, 512, 77)]
    theirs = reference(transformers.AutoModelForMaskedLM, real.file(WEIGHTS).parent)
    assert (load_model(real)(inputs) - their_logits(theirs, inputs)).abs().max() < 1e-4


def test_real_token_ids(real):
    tokenizer = Tokenizer(real.file("tokenizer.json"))
    settings = {"template": NLI_TEMPLATE, "verbalizer": NLI_VERBALIZER, "max_length": 512}
    encode = make_prompt(tokenizer, TASKS["mnli"], **settings).encode
    example = encode(Row({"premise": "A man sleeps.", "hypothesis": "He is awake."}))
    assert example.inputs == (Input((0, 250, 313, 36831, 116, 50264, 6, 37, 16, 24628, 4, 2), (5,)),)
    assert example.answers == ((3216,), (5359,), (440,))
    assert not {0, 1, 2, 50264} & set(tokenizer.encode("<s> a <mask> b </s><pad>"))


@torch.no_grad()
def test_real_large_mnli_matches_transformers():
    if not isinstance(try_to_load_from_cache("FacebookAI/roberta-large-mnli", WEIGHTS), str):
        pytest.skip("roberta-large-mnli is not cached, and is too large to fetch for a test")
    source, inputs = locate("FacebookAI/roberta-large-mnli"), random_inputs((8, 30, 19), 9000, first_token=True)
    theirs = reference(transformers.AutoModelForSequenceClassification, source.file(WEIGHTS).parent)
    assert (load_model(source, NLI)(inputs) - their_logits(theirs, inputs).flip(1)).abs().max() < 1e-3
