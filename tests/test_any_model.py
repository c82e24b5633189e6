"""extras/any_model.py against predict.py, and against the plain calls of `transformers`."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from conftest import jsonl, needs_the_reference, ok, refused, spawn

from audit import audit
from data.reader import read_examples
from data.tasks import TASKS
from extras import any_model

SCRIPT = "extras/any_model.py"


@pytest.fixture(autouse=True)
def reference():
    needs_the_reference()


def margins(path):
    scores = np.array([[line["logits"][label] for label in TASKS["snli"].labels] for line in jsonl(path)])
    return scores - scores[:, :1]


@pytest.mark.parametrize("kind", ["mlm", "classifier"])
def test_a_roberta_gives_the_logits_of_predict(tiny, corpora, tmp_path, kind):
    data, ours = corpora / "snli/test.jsonl", tiny / kind
    if kind == "mlm":
        ok(
            "train_prompt.py",
            "--task",
            "snli",
            "--model",
            ours,
            "--data-dir",
            corpora,
            "--steps",
            0,
            "--out",
            tmp_path / "run",
        )
        ours = tmp_path / "run"
    ok("predict.py", "--model", ours, "--data", data, "--out", tmp_path / "p.jsonl")
    ok(SCRIPT, "--model", tiny / kind, "--data", data, "--no-calibration", "--out", tmp_path / "any")
    np.testing.assert_allclose(
        margins(tmp_path / "any/predictions/snli-test.jsonl"), margins(tmp_path / "p.jsonl"), atol=1e-4
    )


@pytest.fixture(params=["causal", "chat", "seq2seq"])
def language_model(request, tiny, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny / "mlm")
    torch.manual_seed(0)
    if request.param == "seq2seq":
        config = transformers.T5Config(
            vocab_size=len(tokenizer), d_model=16, d_kv=4, d_ff=16, num_layers=1, num_heads=2, decoder_start_token_id=1
        )
        model = transformers.T5ForConditionalGeneration(config)
    else:
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        model = transformers.LlamaForCausalLM(
            transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes)
        )
    if request.param == "chat":
        tokenizer.chat_template = "<s>user: {{ messages[0].content }}</s>{% if add_generation_prompt %}bot:{% endif %}"
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    return request.param, model.eval(), tokenizer


def test_a_language_model_is_scored_by_its_label_words(language_model, corpora, tmp_path):
    kind, model, tokenizer = language_model
    rows = read_examples(corpora / "snli/test.jsonl", TASKS["snli"])[:9]
    words = [
        tokenizer.encode(" " * (kind == "causal") + x, add_special_tokens=False)[0] for x in ("Yes", "Maybe", "No")
    ]
    expected = []
    for row in rows:
        prompt = any_model.QUESTION.format(**row, mask="").strip()
        prompt = f"<s>user: {prompt}</s>bot:" if kind == "chat" else prompt
        ids = tokenizer(prompt, add_special_tokens=kind != "chat", return_tensors="pt").input_ids
        ids = ids[:, :-1] if kind == "causal" else ids  # a text that is to be continued has no end token
        more = {"decoder_input_ids": torch.tensor([[1]])} if kind == "seq2seq" else {}
        expected.append(model(ids, **more).logits[0, -1].log_softmax(-1)[words].tolist())
    ours = any_model.AnyModel(str(tmp_path / "model"), None, None)
    np.testing.assert_allclose(ours.scores(rows), expected, atol=1e-4)
    assert ours.shared_start([[5, 6, 7], [5, 6, 8]])[0] == (0 if kind == "seq2seq" else 2)


def test_calibration_is_recorded_and_finished_files_are_kept(tiny, corpora, tmp_path, monkeypatch):
    flags = ["--model", tiny / "mlm", "--data-dir", corpora, "--eval-limit", 30]
    ok(
        SCRIPT,
        *flags,
        "--no-calibration",
        "--data",
        corpora / "mnli/16-42/dev.jsonl",
        "--eval-limit",
        48,
        "--out",
        tmp_path / "dev",
    )
    ok(SCRIPT, *flags, "--no-calibration", "--out", tmp_path / "raw")
    spawn(SCRIPT, *flags, "--out", tmp_path / "run")
    bias = margins(tmp_path / "dev/predictions/16-42-dev.jsonl").mean(0)
    raw, calibrated = (margins(tmp_path / x / "predictions/hans-test.jsonl") for x in ("raw", "run"))
    np.testing.assert_allclose(calibrated, raw - bias, atol=1e-4)
    assert len(json.loads((tmp_path / "run/model.json").read_text())["calibration"]) == 3
    assert "calibrated" in ok("scorecard.py", f"m={tmp_path / 'run'}")
    assert "differ in calibrated_on" in refused("scorecard.py", f"m={tmp_path / 'run'}", f"m={tmp_path / 'raw'}")

    monkeypatch.setattr(transformers.AutoModelForMaskedLM, "from_pretrained", None)
    assert ok(SCRIPT, *flags, "--out", tmp_path / "run").count("kept ") == 5
    assert "another template" in refused(
        SCRIPT, *flags, "--template", "{premise} {mask} {hypothesis}", "--out", tmp_path / "run"
    )
    assert "other rows" in refused(SCRIPT, *flags, "--eval-limit", 9, "--out", tmp_path / "run")


def test_a_hub_model_is_recorded_with_its_commit(tiny, corpora, tmp_path, monkeypatch):
    cached, commit = tmp_path / "hub/models--someone--tiny", "a" * 40
    shutil.copytree(tiny / "classifier", cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    spawn(SCRIPT, "--model", "someone/tiny", "--data-dir", corpora, "--eval-limit", 9, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run/model.json").read_text())["settings"]["revision"] == commit


def test_bad_input_gets_one_line_before_any_weights_load(tiny, corpora, tmp_path):
    folder = shutil.copytree(tiny / "mlm", tmp_path / "model")
    (folder / "model.safetensors").unlink()
    flags = ["--model", folder, "--data-dir", corpora, "--out", tmp_path / "run"]
    assert "first tokens differ" in refused(
        SCRIPT, *flags, "--verbalizer", "entailment=Yes,neutral=Yes!,contradiction=No"
    )
    assert "--dev" in refused(SCRIPT, *flags, "--verbalizer", "good=Yes,bad=No")
    assert "none of good, bad" in refused(SCRIPT, *flags, "--verbalizer", "good=Yes,bad=No", "--no-calibration")
    assert "give --data" in refused(SCRIPT, *flags, "--template", "{text} {mask}", "--no-calibration")
    assert "no such folder" in refused(SCRIPT, *flags, "--model", tmp_path / "absent")


def test_the_audit_takes_its_function(tiny, corpora, no_figures):
    files = corpora / "snli/train.jsonl", corpora / "snli/test.jsonl"
    theirs, ours = (
        audit(*files, "premise", "hypothesis", model=model, max_rows=200)
        for model in (any_model.as_function(str(tiny / "classifier")), tiny / "classifier")
    )
    assert theirs.accuracy == ours.accuracy and theirs.unanswered == 0
