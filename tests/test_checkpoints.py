"""The checkpoints that people have, each held to the logits of `transformers`; and the hub's failures."""

import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
import torch
import transformers
from conftest import ROOT, jsonl, ok, put, reference, refused
from safetensors.torch import load_file, save_file

from data.cli import InputError
from data.files import WEIGHTS
from data.tasks import NLI, TASKS, Row
from model.packing import Input
from model.prompt import NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model, save_model

IDS = (0, 9, 40, 77, 4, 12, 2)
EVERY_POSITION = [Input(IDS, tuple(range(len(IDS))))]


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny / "mlm", tmp_path / "model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("change", [{"pad_token_id": 3}, {"model_type": "xlm-roberta"}])
def test_the_config_is_obeyed_and_saved(folder, tmp_path, change):
    edit_json(folder / "config.json", **change)
    ours = load_model(locate(str(folder)))
    save_model(ours, folder / "tokenizer.json", tmp_path / "saved")
    assert json.loads((tmp_path / "saved/config.json").read_text()).items() >= change.items()
    for path in (folder, tmp_path / "saved"):
        theirs = reference(transformers.AutoModelForMaskedLM, path)
        torch.testing.assert_close(ours(EVERY_POSITION), theirs(torch.tensor([IDS])).logits[0], atol=1e-5, rtol=1e-5)
    longest = (0, *[9] * (locate(str(folder)).max_length - 2), 2)
    assert ours([Input(longest)]).isfinite().all()


def test_a_stored_decoder_is_taken_only_if_it_is_tied(folder):
    expected, weights = load_model(locate(str(folder)))(EVERY_POSITION), load_file(folder / WEIGHTS)
    weights = {name: x.clone() for name, x in weights.items()}
    weights["lm_head.decoder.weight"] = weights["roberta.embeddings.word_embeddings.weight"].clone()
    weights["lm_head.decoder.bias"] = weights.pop("lm_head.bias")
    save_file(weights, folder / WEIGHTS)
    torch.testing.assert_close(load_model(locate(str(folder)))(EVERY_POSITION), expected)
    weights["lm_head.decoder.weight"] += 1
    save_file(weights, folder / WEIGHTS)
    with pytest.raises(InputError, match="lm_head.decoder.weight is unexpected"):
        load_model(locate(str(folder)))


def test_a_bare_encoder_takes_a_head_but_no_prompt(folder, corpora, tmp_path):
    theirs = reference(transformers.AutoModel, folder)
    theirs.save_pretrained(bare := tmp_path / "bare")
    shutil.copy(folder / "tokenizer.json", bare)
    ours = load_model(locate(str(bare)), NLI).encoder(EVERY_POSITION)
    torch.testing.assert_close(ours, theirs(torch.tensor([IDS])).last_hidden_state[0], atol=1e-5, rtol=1e-5)
    flags = ["--task", "snli", "--model", bare, "--data-dir", corpora, "--out", tmp_path / "run"]
    assert "no MLM head" in refused("train_prompt.py", *flags)


def test_a_tokenizer_that_adds_a_space_adds_it_only_at_the_start_and_after_the_mask(folder):
    plain = Tokenizer(folder / "tokenizer.json")
    edit_json(folder / "tokenizer_config.json", add_prefix_space=True)
    method = make_prompt(
        Tokenizer(folder / "tokenizer.json"), TASKS["mnli"], '{premise}?{mask}, "{hypothesis}"', NLI_VERBALIZER
    )
    example = method.encode(Row({"premise": "the baker", "hypothesis": "10 pilots"}))
    assert plain.decode(example.inputs[0].ids).replace("<mask>", "") == '<s> the baker? , "10 pilots"</s>'
    assert plain.decode(example.answers[0]) == "Yes"


def test_a_pipeline_truncates_for_a_saved_run(base, tmp_path):
    rows = [{"premise": "the baker left " * 400, "hypothesis": "the pilot slept", "label": label} for label in NLI]
    data, run = put(tmp_path / "d/long.jsonl", rows), tmp_path / "run"
    ok("train_head.py", "--task", "snli", *base, "--steps", 1, "--eval", data, "--out", run)
    model = reference(transformers.AutoModelForSequenceClassification, run)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=str(run), device="cpu")
    pair = {"text": rows[0]["premise"].strip(), "text_pair": rows[0]["hypothesis"]}
    theirs = {x["label"]: x["score"] for x in pipeline(pair, truncation=True, top_k=None, function_to_apply="none")}
    assert theirs == pytest.approx(jsonl(run / "predictions/d-long.jsonl")[0]["logits"], abs=1e-4)


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        code = self.path.split("/")[2]
        self.send_response({"GatedRepo": 403}.get(code, 404))
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *args):
        pass


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("RepoNotFound", "no such folder, and no such repo"),
        ("GatedRepo", "accept its terms"),
        ("EntryNotFound", "shards are not read"),
    ],
)
def test_each_failure_of_the_hub_is_one_line_with_its_own_remedy(tmp_path, code, cause):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1", "HF_HUB_OFFLINE": "0"}
        env |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        program = f"from data import cli; from running import hub; cli.run(lambda: hub.fetch('a/{code}', hub.WEIGHTS))"
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=ROOT, env=os.environ | env, capture_output=True, text=True
        )
        server.shutdown()
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and cause in done.stderr
    assert "hf download" not in done.stderr


def test_a_mistyped_run_folder_is_not_looked_up_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    assert "runs/mnli-promt: no such folder;" in refused("predict.py", "--model", "runs/mnli-promt", "--example", "a=b")
