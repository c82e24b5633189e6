"""The one loop: its recipe, its precisions, resuming, and several processes."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import ROOT, call, jsonl, ok, refused, spawn
from safetensors.torch import load_file
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode
from torch.optim.optimizer import register_optimizer_step_pre_hook

from data.files import WEIGHTS
from data.reader import read_examples
from data.tasks import TASKS, Row
from model import training
from model.device import Device, choose_device
from model.head import make_head
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.roberta import Classifier, MaskedLM
from model.templates import COPA_TEMPLATES
from model.tokenizer import Tokenizer
from model.training import Recipe, learning_rate
from running.hub import locate
from running.weights import load_model

CPU = Device(torch.device("cpu"))


def setup(folder, corpora, task="snli", head=False):
    tokenizer = Tokenizer(folder / "tokenizer.json")
    template = COPA_TEMPLATES["plain"] if task == "copa" else NLI_TEMPLATE
    method = make_prompt(tokenizer, TASKS[task], template, NLI_VERBALIZER)
    if head:
        method = make_head(tokenizer, TASKS[task], "partial", seed=0)
    examples = [method.encode(row) for row in read_examples(corpora / task / "dev.jsonl", TASKS[task])[:21]]
    torch.manual_seed(0)
    return load_model(locate(str(folder)), TASKS[task].outputs if head else None), examples, method


def train(model, examples, loss_of, recipe, device=CPU, evaluate=lambda step: {}):
    return training.train(model, examples, loss_of, evaluate, recipe, device, Path("no such checkpoint"))


@contextmanager
def at_each_update(look):
    """A list of what `look(optimizer)` sees just before each update."""
    seen = []
    with register_optimizer_step_pre_hook(lambda optimizer, *_: seen.append(look(optimizer))):
        yield seen


def batches_seen(model, examples, method, recipe):
    seen = []

    def loss_of(model, batch):
        seen.append([examples.index(example) for example in batch])
        return method.loss(model, batch)

    train(model, examples, loss_of, recipe)
    return seen


def weights(model):
    return {name: x.clone() for name, x in model.state_dict().items()}


def test_the_schedule_is_that_of_transformers():
    from transformers import get_linear_schedule_with_warmup

    schedule = get_linear_schedule_with_warmup(torch.optim.SGD([torch.zeros(1)], lr=1), 3, 50).lr_lambdas[0]
    assert [learning_rate(n, Recipe(50, lr=1, warmup=0.06)) for n in range(50)] == pytest.approx(
        list(map(schedule, range(50)))
    )


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_the_loop_learns_in_every_precision(tiny, corpora, precision):
    model, examples, method = setup(tiny / "mlm", corpora, head=True)
    before = method.loss(model, examples).item()
    train(model, examples, method.loss, Recipe(40, batch_size=21, lr=5e-3), replace(CPU, precision=precision))
    assert method.loss(model.eval(), examples).item() < 0.7 * before


def test_each_update_has_the_rate_of_the_schedule(tiny, corpora):
    model, examples, method = setup(tiny / "mlm", corpora)
    with at_each_update(lambda optimizer: [float(group["lr"]) for group in optimizer.param_groups]) as rates:
        train(model, examples, method.loss, Recipe(6, lr=0.004, warmup=1 / 3))
    assert rates == [pytest.approx([x, x]) for x in (0, 0.002, 0.004, 0.003, 0.002, 0.001)]


def test_each_epoch_has_every_example_in_a_new_order(tiny, corpora):
    model, examples, method = setup(tiny / "mlm", corpora)
    seen = batches_seen(model, examples, method, Recipe(6, batch_size=8))
    assert list(map(len, seen)) == [8, 8, 5] * 2
    first, second = sum(seen[:3], []), sum(seen[3:], [])
    assert sorted(first) == sorted(second) == list(range(21)) != first != second
    assert batches_seen(model, examples, method, Recipe(3, batch_size=8, seed=1)) != seen[:3]


@pytest.mark.parametrize("dropout", ["hidden_dropout_prob", "attention_probs_dropout_prob", None])
def test_dropout_is_on_at_every_step_even_after_an_evaluation(no_dropout, corpora, tmp_path, dropout):
    folder = shutil.copytree(no_dropout, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | ({dropout: 0.3} if dropout else {})))
    model, examples, method = setup(folder, corpora)
    without_dropout, losses = method.loss(model, examples[:1]).item(), []

    def loss_of(model, batch):
        losses.append(method.loss(model, batch))
        return losses[-1]

    train(model, examples[:1], loss_of, Recipe(3, lr=0, eval_every=1), evaluate=lambda step: model.eval() and {})
    assert len({round(x, 5) for x in [without_dropout, *(loss.item() for loss in losses)]}) == (4 if dropout else 1)


def test_fp16_skips_a_step_that_overflows_and_lowers_the_scale(tiny, corpora, monkeypatch):
    model, examples, method = setup(tiny / "mlm", corpora)
    scaler, seen = torch.amp.GradScaler("cpu", 2.0**40, backoff_factor=2.0**-34), []
    monkeypatch.setattr(training, "GradScaler", lambda *args, **options: scaler)
    recipe, fp16 = Recipe(2, lr=1e-3, eval_every=1), replace(CPU, precision="fp16")
    train(model, examples, method.loss, recipe, fp16, lambda step: seen.append(weights(model)) or {})
    assert scaler.get_scale() == 64 and all(p.isfinite().all() for p in model.parameters())
    torch.testing.assert_close(seen[1], seen[0], atol=0, rtol=0)
    assert not torch.equal(seen[2]["lm_dense.weight"], seen[0]["lm_dense.weight"])


@pytest.mark.parametrize(("task", "head"), [("snli", False), ("snli", True), ("copa", False), ("copa", True)])
def test_a_step_never_reads_a_value_on_the_host(tiny, corpora, task, head):
    real, examples, method = setup(tiny / "mlm", corpora, task, head)
    with FakeTensorMode(allow_non_fake_inputs=True):
        model = Classifier(real.config, real.head_out.out_features) if head else MaskedLM(real.config)
        with at_each_update(lambda optimizer: 1) as updates, pytest.raises(DataDependentOutputException) as stop:
            train(model, examples[:5], method.loss, Recipe(2, accumulate=2))
    # The first value that is read is the loss for the progress bar, which only a CPU shows at every step.
    assert updates == [1] and any("recent_loss = " in str(entry.statement) for entry in stop.traceback)


def test_accumulation_gives_the_same_update(no_dropout, corpora):
    results = []
    for parts in (1, 3):
        model, examples, method = setup(no_dropout, corpora)
        train(model, examples, method.loss, Recipe(4, lr=1e-4, accumulate=parts), CPU)
        results.append(method.logits(model, examples))
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)


def test_the_first_best_check_is_kept_and_watched_scores_play_no_part(tiny, corpora, tmp_path):
    model, examples, method = setup(tiny / "mlm", corpora)
    recipe, seen = Recipe(7, lr=1e-3, eval_every=2), {}

    def evaluate(step):
        seen[step] = weights(model)
        return {"dev": {0: 99, 2: 40, 4: 60, 6: 60, 7: 50}[step], "watched": step}

    log = train(model, examples, method.loss, recipe, evaluate=evaluate)
    assert log.kept_step == 4 and [scores["step"] for scores in log.history] == [2, 4, 6, 7]
    torch.testing.assert_close(weights(model), seen[4], atol=0, rtol=0)
    assert not torch.equal(seen[4]["lm_bias"], seen[7]["lm_bias"])


@pytest.mark.parametrize(
    ("every", "cost", "saved_at"), [(None, 1, [2, 4, 6, 7]), (None, 9, [2, 7]), (300, 9, [3, 6, 7]), (701, 1, [])]
)
def test_checkpoints_are_spaced_by_what_they_cost(tiny, corpora, monkeypatch, every, cost, saved_at):
    model, examples, method = setup(tiny / "mlm", corpora)
    clock, saved = [0], []

    def spend(seconds):
        clock[0] += seconds

    monkeypatch.setattr(training.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(training, "save_checkpoint", lambda *args: saved.append(args[4].step) or spend(cost))
    train(model, examples, lambda *args: spend(100) or method.loss(*args), Recipe(7, checkpoint_every=every))
    assert saved == saved_at


def test_a_non_finite_loss_stops_training(base, tmp_path, monkeypatch):
    monkeypatch.setattr("model.roberta.gelu", lambda x: x * torch.nan)
    status, _, _ = call("train_prompt.py", "--task", "snli", *base, "--steps", 5, "--out", tmp_path)
    assert "the loss is nan by step 1" in status and not (tmp_path / "run.json").exists()


@pytest.mark.parametrize("remedy", [[], ["--debias", "poe"]])
def test_a_killed_run_resumes_to_the_result_of_an_unbroken_one(base, tmp_path, remedy):
    flags = [
        *remedy,
        "--task",
        "snli",
        *base,
        "--steps",
        60,
        "--batch-size",
        7,
        "--lr",
        3e-3,
        "--keep",
        "best",
        "--eval-every",
        5,
    ]
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    command = [sys.executable, "train_head.py", *map(str, flags), "--checkpoint-every", "0", "--out", broken]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if "step 10:" in line:
                break
        process.kill()
    assert (broken / "checkpoint.safetensors").exists() and not (broken / "run.json").exists()
    assert "unfinished run with other --seed" in refused("train_head.py", *flags, "--seed", 1, "--out", broken)
    assert "resuming after step" in ok("train_head.py", *flags, "--out", broken)
    ok("train_head.py", *flags, "--out", whole)
    assert (broken / WEIGHTS).read_bytes() == (whole / WEIGHTS).read_bytes()
    assert jsonl(broken / "predictions/dev.jsonl") == jsonl(whole / "predictions/dev.jsonl")
    assert sorted(path.name for path in broken.iterdir()) == sorted(path.name for path in whole.iterdir())
    ok("train_head.py", *flags, "--seed", 1, "--out", tmp_path / "other")
    assert (tmp_path / "other" / WEIGHTS).read_bytes() != (whole / WEIGHTS).read_bytes()


@pytest.mark.parametrize("remedy", [[], ["--debias", "reweight"]])
def test_two_processes_give_the_result_of_one(no_dropout, corpora, tmp_path, remedy):
    # 17 rows in batches of 8 end with a batch of one, which leaves the second process nothing.
    flags = ["--task", "snli", "--model", no_dropout, "--data-dir", corpora, "--train-size", 17, "--batch-size", 8]
    flags += ["--lr", 1e-4, "--device", "cpu", *remedy]
    ok("train_head.py", *flags, "--out", tmp_path / "one")
    flags += ["--accumulate", 2]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--rdzv-backend", "c10d"]
    launch += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    spawn(*launch, "train_head.py", *flags, "--out", tmp_path / "two", timeout=120)
    assert json.loads((tmp_path / "two/run.json").read_text())["processes"] == 2
    torch.testing.assert_close(*(load_file(tmp_path / run / WEIGHTS) for run in ("one", "two")), atol=1e-5, rtol=0)
    for one, two in zip(*(jsonl(tmp_path / run / "predictions/dev.jsonl") for run in ("one", "two")), strict=True):
        assert one["id"] == two["id"] and one["logits"] == pytest.approx(two["logits"], abs=1e-5)


def test_the_gradient_is_clipped(no_dropout, corpora):
    def norm_at_the_update(clip):
        model, examples, method = setup(no_dropout, corpora)
        with at_each_update(lambda _: torch.cat([p.grad.flatten() for p in model.parameters()]).norm()) as norms:
            train(model, examples, method.loss, Recipe(1, clip=clip))
        return norms[0].item()

    assert norm_at_the_update(0.05) == pytest.approx(0.05, rel=1e-3) and norm_at_the_update(0) > 0.1


def test_copa_trains_on_each_item_and_its_mirror(base, corpora, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr("running.finetune.train", lambda model, examples, *_: seen.extend(examples) or training.Log())
    ok("train_prompt.py", "--task", "copa", *base, "--shots", 4, "--out", tmp_path)
    assert len(seen) == 8
    for item, mirrored in zip(seen[:4], seen[4:], strict=True):
        assert mirrored.answers == item.answers[::-1] != item.answers and mirrored.label == 1 - item.label


def test_each_label_gets_the_logit_of_its_own_word_in_whatever_order_they_are_given(tiny):
    tokenizer, model = Tokenizer(tiny / "mlm/tokenizer.json"), load_model(locate(str(tiny / "mlm")))
    words = {"neutral": "Maybe", "contradiction": "No", "entailment": "Yes"}
    method = make_prompt(tokenizer, TASKS["snli"], NLI_TEMPLATE, words)
    example = method.encode(Row({"premise": "A baker.", "hypothesis": "A pilot.", "label": "contradiction"}))
    whole_vocabulary = model(example.inputs)[0]
    expected = [whole_vocabulary[tokenizer.encode(word)[0]].item() for word in (" Yes", " Maybe", " No")]
    assert method.logits(model, [example])[0].tolist() == pytest.approx(expected, abs=1e-5)
    assert example.label == 2 and words == NLI_VERBALIZER


def test_weights_decay_but_biases_and_norms_do_not(tiny, corpora):
    model, examples, method = setup(tiny / "mlm", corpora)
    expected = {name: x * (0.95 if x.ndim > 1 else 1) for name, x in weights(model).items()}
    train(model, examples, lambda *args: 0 * method.loss(*args), Recipe(1, lr=0.1, weight_decay=0.5), CPU)
    torch.testing.assert_close(weights(model), expected)


def test_mps_is_asked_only_for_what_it_supports(base, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("mps") == Device(torch.device("mps"), "fp32")
    flags = ["--task", "snli", *base, "--device", "mps", "--out", tmp_path]
    assert "--precision fp32" in refused("train_head.py", *flags, "--precision", "fp16")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "not available to several processes; use cpu" in refused("train_head.py", *flags)


def test_attention_never_uses_cudnn(tiny, corpora, monkeypatch):
    model, examples, method = setup(tiny / "mlm", corpora)
    allowed, attention = [], torch.nn.functional.scaled_dot_product_attention

    def spy(*args):
        allowed.append((torch.backends.cuda.cudnn_sdp_enabled(), torch.backends.cuda.mem_efficient_sdp_enabled()))
        return attention(*args)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", spy)
    method.logits(model, examples)
    assert set(allowed) == {(False, True)}


def test_a_skipped_fp16_step_does_not_advance_the_schedule(tiny, corpora):
    model, examples, method = setup(tiny / "mlm", corpora)
    overflows = [False, True, False, False]

    def loss_of(model, batch):
        loss = method.loss(model, batch)
        if overflows.pop(0):
            loss.register_hook(lambda gradient: gradient * torch.inf)
        return loss

    with at_each_update(lambda optimizer: float(optimizer.param_groups[0]["lr"])) as rates:
        train(model, examples, loss_of, Recipe(4, lr=0.004), replace(CPU, precision="fp16"))
    assert rates == pytest.approx([0.004, 0.003, 0.003, 0.002])
