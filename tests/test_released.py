"""Programs that were written against a release keep working. So this file uses the released paths on purpose."""

import inspect
import json
import re
import sys
from argparse import Namespace
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pytest
import torch
from analysis.cues import cue_directions, find_cues
from conftest import ROOT, jsonl, ok, put, spawn

from analysis import audit_report, reliance, shortcuts
from benchmarks.audit_rates import cue_in, make_rows
from data.reader import Row
from data.tasks import Task

LISTED = [line.split() for line in (ROOT / "tests/released_names.txt").read_text().splitlines() if line[0] != "#"]
RELEASED = {where: names for where, *names in LISTED}


@pytest.mark.parametrize("module", [name for name in RELEASED if not name.endswith(".py")])
def test_every_released_name_is_there_and_takes_its_arguments(module):
    for entry in RELEASED[module]:
        name, is_callable, listed = entry.rstrip(")").partition("(")
        thing = getattr(import_module(module), name)
        if is_callable:
            positional = [x for x in listed.split(",") if x and x[0] != "*"]
            by_name = {x[1:]: None for x in listed.split(",") if x.startswith("*")}
            assert list(inspect.signature(thing).parameters)[: len(positional)] == positional, entry
            inspect.signature(thing).bind(*positional, **by_name)


@pytest.mark.parametrize("script", [name for name in RELEASED if name.endswith(".py")])
def test_every_released_flag_is_there(script):
    commands = "split gap shift edits pick agreement compare".split() if script == "probe_partial.py" else [""]
    pages = " ".join(ok(script, *command.split(), "--help") for command in commands)
    assert set(RELEASED[script]) <= set(re.findall(r"--[a-z][a-z-]*", pages))


def test_a_moved_module_is_one_object_under_both_names():
    import model.hub

    import running.hub
    from data import runs
    from running import folder

    assert model.hub is running.hub and runs is folder
    names = {}
    exec("from data.perturb import *", names)
    assert names["words"]("A b.") == ["a", "b", "."] and "shuffle_words" in names
    with pytest.raises(ImportError):
        from data.tasks import never_offered  # noqa: F401


def test_released_commands(tmp_path):
    spawn("-m", "model.tiny", tmp_path)
    assert (tmp_path / "mlm/model.safetensors").exists()
    (tmp_path / "run.json").write_text('{"code": "other"}')
    assert "AGAIN=1" in spawn("-m", "data.code", tmp_path).stdout


def test_a_users_own_module_with_one_of_our_names_is_left_alone(tmp_path):
    (tmp_path / "report.py").write_text("MINE = 1")
    program = f"import sys; sys.path.append({str(ROOT)!r}); import data, report; print(hasattr(report, 'provenance'))"
    assert spawn("-c", program, cwd=tmp_path).stdout == "False\n"


@pytest.mark.parametrize(("function", "model"), [("run_ngrams", "ngrams"), ("run_roberta", None)])
def test_a_program_that_calls_train_heads_functions(tiny, corpora, tmp_path, function, model):
    import train_head
    from data.splits import read_splits
    from data.tasks import TASKS, with_flags

    flags = ["--task", "snli", "--data-dir", corpora, "--model", model or tiny / "mlm", "--epochs", 1, "--out"]
    with patch.object(sys, "argv", ["train_head.py", *map(str, flags), str(tmp_path / "old")]):
        args = train_head.parse_args()
    task, splits = read_splits(args, with_flags(TASKS["snli"], args))
    getattr(train_head, function)(args, task, splits)
    ok("train_head.py", *flags, tmp_path / "new")
    assert jsonl(tmp_path / "old/predictions/dev.jsonl") == jsonl(tmp_path / "new/predictions/dev.jsonl")


def test_a_program_with_a_loop_of_its_own(no_dropout, corpora):
    from model.checkpoint import load_model
    from model.hub import locate
    from model.method import cross_entropy
    from model.template import NLI_TEMPLATE, NLI_VERBALIZER

    from data.tasks import TASKS, read_examples
    from model.device import choose_device
    from model.prompt import prompt_method
    from model.tokenizer import Tokenizer
    from model.training import Recipe, make_optimizer, train, train_step

    settings = {"template": NLI_TEMPLATE, "verbalizer": NLI_VERBALIZER}
    method = prompt_method(Tokenizer(no_dropout / "tokenizer.json"), TASKS["snli"], settings)
    batch = [method.encode(row.but({})) for row in read_examples(corpora / "snli/dev.jsonl", TASKS["snli"])[:8]]
    by_hand, looped = (load_model(locate(str(no_dropout))) for _ in range(2))
    recipe, device, before = Recipe(1, lr=1e-3), choose_device("cpu", "fp32"), method.logits(by_hand, batch)
    scaler = torch.amp.GradScaler("cpu", enabled=False)
    train_step(by_hand, batch, cross_entropy(method.logits), make_optimizer(by_hand, recipe), scaler, recipe, device)
    train(looped, batch, lambda model, examples: method.loss(model, examples), recipe, device)
    torch.testing.assert_close(method.logits(by_hand, batch), method.logits(looped, batch), atol=1e-3, rtol=0)
    assert (method.logits(looped, batch) - before).abs().max() > 0.01


def test_a_program_that_calls_the_first_audit_scripts_functions(tmp_path):
    from analysis.probes import probe_rows

    import audit

    args = Namespace(train=put(tmp_path / "rows.jsonl", make_rows(0, "ab", 100)), out=tmp_path / "out", seed=0)
    vars(args).update(context=["context"], target=["target"], label=None, label_map={})
    vars(args).update(test=None, model=None, predictions=None)
    audit.check_folder(args)
    task, train, test = audit.read_data(args)
    probes = probe_rows(test, task, 0)
    audit.write_probes(args, task, train, test, probes)
    args.predictions = [put(tmp_path / "p.jsonl", [{"id": row["id"], "prediction": "a"} for row in test])]
    (lines,), _ = audit.model_predictions(args, task, test, probes)
    assert (len(train), len(lines), len(jsonl(args.out / "probes/shuffled.jsonl"))) == (80, 20, 20)
    assert audit.write_edit_sheet(args, task, test, [[row["label"] for row in test]])
    assert audit.describe(args, task, 80, 20, 80, 20, 20).startswith("Training: 80 rows")


def test_the_released_steps_still_make_an_audit(tmp_path, no_figures):
    task = Task("mine", ("context",), ("target",), ("a", "b"))
    train, test = ([Row(row) for row in make_rows(seed, "ab")] for seed in (0, 1))
    cues, tests, threshold = find_cues(train, test, task)
    answers = [cue_in(row) or row["label"] for row in test]
    answer = shortcuts.data_answer(cues, {"target alone": answers}, test, task)
    data = audit_report.Finding(answer, audit_report.cue_tables(cues, tests, threshold))
    lines = [row.replaced({"prediction": x}) for row, x in zip(test, answers, strict=True)]
    directions = cue_directions(cues, train, test, task)
    model = reliance.model_finding([lines], test, directions, np.zeros((len(test), 2)), task, answer)
    audit_report.write_report(tmp_path, "About.", [data, model], [])
    audit_report.write_numbers(tmp_path, [data, model], cues, {})
    numbers = json.loads((tmp_path / "audit.json").read_text())
    assert (numbers["data_has_shortcuts"], numbers["model_relies_on_them"]) == ("yes", "yes")
    assert {cue["text"] for cue in numbers["cues"]} == {"zork", "blip"}


@pytest.mark.parametrize(("shared", "kept"), [(0, (100, 100)), (10, (100, 90)), (40, (80, 80))])
def test_no_context_is_left_on_both_sides(shared, kept):
    rows = make_rows(0, "ab", 200)
    seen, unseen = shortcuts.separate(rows[:100], rows[100 - shared :][:100], Task("mine", ("context",), ("target",)))
    assert (len(seen), len(unseen)) == kept
    assert not {row["context"] for row in seen} & {row["context"] for row in unseen}


@pytest.mark.parametrize("choices", [False, True])
@pytest.mark.parametrize(("obeys", "expected"), [(True, "yes"), (False, "none_found")])
def test_the_second_releases_steps_and_answers_to_its_probe_files(tmp_path, no_figures, choices, obeys, expected):
    from auditing.model_answer import answer_for_model
    from auditing.probes import cues_to_test, make_plan

    from audit import audit
    from auditing import answers, folder
    from auditing.features import all_features
    from auditing.finding import Finding

    train, test = make_rows(0, "ab", reliability=0.85), make_rows(1, "ab", reliability=0.85)
    fields = {"context": "context", "target": "target"}
    if choices:
        fields = {"context": "context", "choices": ["a", "b"]}
        for row in train + test:
            row |= {name: row["context"] + f" {name} zork" * (cue_in(row) == name) + f" {name}" for name in "ab"}
    truth = {row["id"]: row["truth"] for row in test}

    def model(row):
        marked = [name for name in "ab" if "zork" in row[name]] if choices else [cue_in(row)]
        return (obeys and marked and marked[0]) or truth[row["id"].partition("#")[0]]

    new = audit(train, test, **fields)
    data, cues = new.data, cues_to_test(new.data, new.cues, [])
    plan = make_plan(data, all_features(data), cues, data.test.rows, 100, None, 42)
    asked = {name: rows for name, rows in plan.asked.items() if name != "reordered"}
    raw = answers.ask_function(lambda rows: list(map(model, rows)), asked, data.task, 32)
    of_model = answer_for_model(data, plan, new.cues, answers.read_all(raw, asked, data, {}), new.of_data)
    assert of_model.answer.verdict == expected
    folder.save(Finding(data, new.cues, new.tests, new.of_data, plan, of_model, new.sources), tmp_path / "old")
    assert json.loads((tmp_path / "old/audit.json").read_text())["model_relies_on_them"] == expected

    files = [
        put(tmp_path / name, [{"id": row["id"], "prediction": model(row)} for row in rows])
        for name, rows in asked.items()
    ]
    stored = audit(train, test, **fields, predictions=files)
    zork = next(one for one in stored.of_model.cues if one.cue.feature.text == "zork")
    assert (zork.verdict, zork.by) == (expected, "intervention")

    live = audit(train, test, **fields, model=lambda rows: list(map(model, rows)))
    again = answer_for_model(live.data, live.plan, live.cues, live.of_model.answers, live.of_data)
    assert (again.answer.verdict == "yes") == obeys
