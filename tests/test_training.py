"""The one loop: its recipe, its precisions, resuming, and several processes."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from conftest import ROOT, call, jsonl, ok, refused, spawn
from safetensors.torch import load_file
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode

from data.files import WEIGHTS
from data.reader import read_examples
from data.tasks import TASKS
from model.device import Device, choose_device
from model.head import make_head
from model.prompt import COPA_TEMPLATES, NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.roberta import Classifier, MaskedLM
from model.tokenizer import Tokenizer
from model.training import Recipe, learning_rate, make_optimizer, training_loop
from running.hub import locate
from running.progress import Progress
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


def train_step(model, batch, objective, optimizer, scaler, recipe, device):
    """One turn of the loop, and its loss."""
    whole = replace(recipe, batch_size=len(batch))
    return next(training_loop(model, batch, objective, whole, device, optimizer, scaler))[1]


def train(model, examples, objective, recipe, device):
    scaler = torch.amp.GradScaler(device.at.type, enabled=device.precision == "fp16")
    list(training_loop(model, examples, objective, recipe, device, make_optimizer(model, recipe), scaler))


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


def test_fp16_skips_a_step_that_overflows_and_lowers_the_scale(tiny, corpora):
    model, examples, method = setup(tiny / "mlm", corpora)
    recipe, scaler, before = (
        Recipe(1, lr=1e-3),
        torch.amp.GradScaler("cpu", 2.0**40, backoff_factor=2.0**-34),
        weights(model),
    )
    step = (model, examples, method.loss, make_optimizer(model, recipe), scaler, recipe, replace(CPU, precision="fp16"))
    assert train_step(*step).isfinite() and scaler.get_scale() == 64
    torch.testing.assert_close(weights(model), before, atol=0, rtol=0)
    train_step(*step)
    assert not torch.equal(model.lm_dense.weight, before["lm_dense.weight"])
    assert all(p.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize(("task", "head"), [("snli", False), ("snli", True), ("copa", False), ("copa", True)])
def test_a_step_never_reads_a_value_on_the_host(tiny, corpora, task, head):
    real, examples, method = setup(tiny / "mlm", corpora, task, head)
    with FakeTensorMode(allow_non_fake_inputs=True):
        model = Classifier(real.config, real.head_out.out_features) if head else MaskedLM(real.config)
        recipe = Recipe(1, accumulate=2)
        optimizer, scaler = make_optimizer(model, recipe), torch.amp.GradScaler("cpu", enabled=False)
        loss = train_step(model, examples[:5], method.loss, optimizer, scaler, recipe, CPU)
        with pytest.raises(DataDependentOutputException):
            loss.item()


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
    progress = Progress(model, recipe, CPU, tmp_path / "none")
    for step, loss in training_loop(model, examples, method.loss, recipe, CPU, progress.optimizer, progress.scaler):
        progress.count(step, loss)
        if progress.is_time_to_check():
            seen[step] = weights(model)
            progress.record({"dev": {2: 40, 4: 60, 6: 60, 7: 50}[step], "watched": step})
    progress.finish()
    assert progress.kept_step == 4
    torch.testing.assert_close(weights(model), seen[4], atol=0, rtol=0)
    assert list(seen) == [2, 4, 6, 7] and not torch.equal(seen[4]["lm_bias"], seen[7]["lm_bias"])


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
    def length_of_a_plain_step(clip):
        model, examples, method = setup(no_dropout, corpora)
        before, scaler = weights(model), torch.amp.GradScaler("cpu", enabled=False)
        train_step(
            model,
            examples,
            method.loss,
            torch.optim.SGD(model.parameters(), 1),
            scaler,
            Recipe(1, lr=1, clip=clip),
            CPU,
        )
        return torch.cat([(x - before[name]).flatten() for name, x in weights(model).items()]).norm().item()

    assert length_of_a_plain_step(0.05) == pytest.approx(0.05, rel=1e-3) and length_of_a_plain_step(0) > 0.1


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
