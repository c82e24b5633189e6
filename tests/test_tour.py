"""minimal.py against train_prompt.py, and every exercise of docs/tour.md as the page has it."""

import re
import shlex
import shutil

import pytest
import torch
from conftest import ROOT, jsonl, ok, refused, spawn
from safetensors.torch import load_file

import minimal
from data.files import WEIGHTS
from data.reader import read_examples
from data.tasks import TASKS
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model, their_name

EXERCISES = re.split(r"\n\*\*\d\. ", (ROOT / "docs/tour.md").read_text(encoding="utf-8"))[1:]
MARK = "    # The tour's exercises change `method` here.\n"


@pytest.mark.parametrize("steps", [1, 8])
def test_minimal_has_the_tokens_logits_and_updates_of_train_prompt(no_dropout, corpora, tmp_path, steps):
    tokenizer, model = Tokenizer(no_dropout / "tokenizer.json"), load_model(locate(str(no_dropout)))
    rows = read_examples(corpora / "mnli/16-42/train.jsonl", TASKS["mnli"])
    method = make_prompt(tokenizer, TASKS["mnli"], NLI_TEMPLATE, NLI_VERBALIZER)
    examples = [method.encode(row) for row in rows]
    assert [minimal.fill_prompt(tokenizer, row) for row in rows] == [example.inputs[0] for example in examples]
    torch.testing.assert_close(minimal.label_logits(model, tokenizer, rows), method.logits(model, examples))

    ok(
        "train_prompt.py",
        "--task",
        "mnli",
        "--model",
        no_dropout,
        "--data-dir",
        corpora,
        "--steps",
        steps,
        "--out",
        tmp_path,
        "--device",
        "cpu",
    )
    before, theirs = load_file(no_dropout / WEIGHTS), load_file(tmp_path / WEIGHTS)
    minimal.train(model, tokenizer, rows, steps)
    changes = [
        (x - before[their_name(n)], theirs[their_name(n)] - before[their_name(n)])
        for n, x in model.state_dict().items()
    ]
    ours, expected = (torch.cat([x.flatten() for x in side]) for side in zip(*changes, strict=True))
    assert expected.abs().max() > 5e-6 and (ours - expected).norm() < 0.01 * expected.norm()


def test_minimal_runs_and_names_what_is_missing(tiny, corpora, tmp_path):
    said = ok("minimal.py", "--model", tiny / "mlm", "--data-dir", corpora, "--steps", 2)
    assert len(re.findall(r"with cues +[\d.]+, without cues +[\d.]+", said)) == 2
    assert "data.prepare" in refused("minimal.py", "--data-dir", tmp_path)


def blocks(exercise, language):
    return re.findall(rf"```{language}\n(.*?)```", exercise, re.DOTALL)


@pytest.fixture(scope="module")
def classroom(tmp_path_factory, corpora):
    folder = tmp_path_factory.mktemp("class")
    shutil.copytree(corpora, folder / "corpora")
    (folder / "reviews.csv").write_text("product,text,label\n" + "pen,It writes.,good\ncup,It leaks.,bad\n" * 20)
    return folder


def commands(exercise, tiny):
    """The exercise's commands, on the tiny model, and with a learning rate at which that moves."""
    for line in "".join(blocks(exercise, "sh")).replace("\\\n", " ").splitlines():
        _, script, *flags = shlex.split(line)
        if script.startswith("train_"):
            flags += [
                "--model",
                tiny / "mlm",
                "--device",
                "cpu",
                *["--lr", "1e-3", "--steps", "10"] * ("0" not in flags),
            ]
        yield script, *flags


def test_the_exercises_that_only_run_commands(classroom, tiny, monkeypatch):
    monkeypatch.chdir(classroom)
    plain = [exercise for exercise in EXERCISES if not blocks(exercise, "python") + blocks(exercise, "diff")]
    assert (len(EXERCISES), len(plain)) == (7, 4)
    for exercise in plain:
        for script, *flags in commands(exercise, tiny):
            words = []
            for flag in flags:
                words += sorted(classroom.glob(flag)) if "*" in str(flag) else [flag]
            said = ok(script, *words)
        if script == "eval_hans.py":  # a line of four figures for each model
            models = [word for word in words if str(word).startswith(("runs/", str(classroom)))]
            assert len(re.findall(r"(?:\| +\d+\.\d ){4}\|", said)) == len(models) > 1
        else:
            assert re.search(r"\| dev +\| +16 \| +\d+\.\d \| +50\.0 \|", said)


@pytest.mark.parametrize("exercise", [x for x in EXERCISES if "```python" in x or "```diff" in x], ids=lambda x: x[:12])
def test_the_exercises_that_change_the_code_change_the_result(classroom, tiny, tmp_path, monkeypatch, exercise):
    for package in ("model", "data", "running", "analysis"):
        shutil.copytree(ROOT / package, tmp_path / package)
    script = (ROOT / "train_prompt.py").read_text(encoding="utf-8")
    for block in blocks(exercise, "python"):
        if block.startswith("# model/losses.py"):
            with (tmp_path / "model/losses.py").open("a", encoding="utf-8") as file:
                file.write(block)
        else:
            assert MARK in script
            script = script.replace(MARK, MARK + "".join(f"    {line}\n" for line in block.splitlines()))
    (tmp_path / "train_prompt.py").write_text(script, encoding="utf-8")
    for block in blocks(exercise, "diff"):
        old, new = (line[1:] for line in block.splitlines())
        source = (tmp_path / "model/roberta.py").read_text(encoding="utf-8")
        assert source.count(old) == 1
        (tmp_path / "model/roberta.py").write_text(source.replace(old, new), encoding="utf-8")
    ((name, *flags),) = commands(exercise, tiny)
    spawn(tmp_path / name, *flags, "--out", tmp_path / "changed", cwd=classroom)
    monkeypatch.chdir(classroom)
    ok(name, *flags, "--out", tmp_path / "plain")
    changed, plain = (jsonl(tmp_path / run / "predictions/dev.jsonl")[0]["logits"] for run in ("changed", "plain"))
    assert changed != pytest.approx(plain, abs=1e-4)
