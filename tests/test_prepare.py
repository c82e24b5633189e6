"""Downloading and converting, from small files in each upstream format, served on this machine."""

import functools
import hashlib
import http.server
import io
import json
import ssl
import tarfile
import threading
import urllib.error
import urllib.request
import zipfile
from collections import Counter

import numpy as np
import pytest
from conftest import jsonl, put, refused, spawn
from smoke import hans_style

from data import prepare
from data.cli import InputError
from data.downloads import sources
from data.downloads.sources import URLS
from data.sampling import few_shot, sample
from data.tasks import NLI, Row

RECORDS = [
    {"sentence1": f" p{n} ", "sentence2": "n/a", "gold_label": (*NLI, "-")[n % 4], "pairID": f"i{n}"}
    for n in range(140)
]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    for stem, splits in (("snli_1.0", "train dev test"), ("multinli_1.0", "train dev_matched dev_mismatched")):
        with zipfile.ZipFile(folder / f"{stem}.zip", "w") as archive:
            for split in splits.split():
                archive.writestr(f"{stem}/{stem}_{split}.jsonl", "\n".join(map(json.dumps, RECORDS)))
    hans = "gold_label\tsentence1_parse\tsentence1\tsentence2\tpairID\theuristic\tsubcase\n"
    hans += "entailment\t()\tp .\th .\tex0\tc\td\n"
    (folder / "heuristics_evaluation_set.txt").write_text(hans)
    item = '<item id="{}" asks-for="cause" most-plausible-alternative="2"><p>p </p><a1>a</a1><a2>b</a2></item>'
    with tarfile.open(folder / "COPA-resources.tgz", "w:gz") as archive:
        for part, ids in (("dev", (400, 401)), ("test", (501,))):
            info, xml = (
                tarfile.TarInfo(f"COPA-resources/datasets/copa-{part}.xml"),
                f"<c>{''.join(map(item.format, ids))}</c>",
            )
            info.size = len(xml)
            archive.addfile(info, io.BytesIO(xml.encode()))
    (folder / "easy_hard_subsets.json").write_text('{"easy": [501], "hard": []}')
    for name in URLS:
        update = {"Hypothesis": "h", "UpdateType": "weakener"} | ({} if "social" in name else {"Premise": "p"})
        if name.startswith("defeasible"):
            put(folder / name, [update | {"Update": ""}, update | {"Update": "u"}])
        elif name.endswith(".tsv"):
            (folder / name).parent.mkdir(exist_ok=True)
            rows = "p\th\tneutral\n" if "original" in name else 'q\th\tentailment\n"""r"""\tg\tcontradiction\n'
            (folder / name).write_text("sentence1\tsentence2\tgold_label\n" + rows)
        elif name.endswith(".csv"):
            snli = "pairID,premise,edited_premise,hypothesis,gold_label,target_label,label,label_annotated\n"
            snli += "i,p,q,h,neutral,entailment,1,neutral"
            dnli = "premise,hypothesis,edited_hypothesis,update,update_type,label,id,label_annotated\n"
            dnli += "p,h,g,u,weakener,0,snli.1,weakener"
            (folder / name).write_text(dnli if "dnli" in name else snli)
    return folder


@pytest.fixture
def served(raw, monkeypatch):
    """Points every address at a local server."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=raw)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        urls, checksums = {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in URLS}, {}
        for name, url in urls.items():
            content = (raw / name).read_bytes()
            blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content))
            checksums[url] = (blob if "/" in name else hashlib.sha256(content)).hexdigest()
        monkeypatch.setattr(prepare, "URLS", urls)
        monkeypatch.setattr(prepare, "CHECKSUMS", checksums)
        monkeypatch.setattr(sources, "WAITS", (0, 0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


def test_every_set_downloads_and_converts_as_it_does_from_a_folder(served, raw, tmp_path, capsys):
    out, copy = tmp_path / "out", tmp_path / "copy"
    assert all(prepare.prepare(name, out) for name in prepare.SETS)
    said = capsys.readouterr().err
    assert "dropped 35 rows" in said and "not in GLUE's order" in said
    pair = {"premise": "p4", "hypothesis": "n/a", "label": "entailment"}
    assert jsonl(out / "snli/dev.jsonl")[3] == {"id": "i4"} | pair
    assert jsonl(out / "mnli/mismatched.jsonl")[3] == {"id": "mismatched-3"} | pair
    assert len(jsonl(out / "mnli/16-87/dev.jsonl")) == 48 and jsonl(out / "snli/16-13/train.jsonl")[0]["id"].startswith(
        "row-"
    )
    assert list(jsonl(out / "hans/test.jsonl")[0].values()) == ["ex0", "p .", "h .", "entailment", "c", "d"]
    assert list(jsonl(out / "copa/test.jsonl")[0].values()) == ["501", "p", "cause", "a", "b", "choice2", "easy"]
    assert [(x["id"], x["premise"]) for x in jsonl(out / "dnli/test.jsonl")] == [
        ("snli.1", "p"),
        ("atomic-test-1", "p"),
        ("social-test-1", ""),
    ]
    (edit,) = jsonl(out / "dsnli/edited.jsonl")
    assert (edit["hypothesis"], edit["label"]) == ("g", "strengthener")
    assert edit["original"] == {"id": "snli.1", "hypothesis": "h", "label": "weakener"}
    assert [jsonl(out / "snli/validated.jsonl")[0][key] for key in ("label", "second_label")] == [
        "entailment",
        "neutral",
    ]

    same_hypothesis, other = jsonl(out / "snli/revised-test.jsonl")
    assert same_hypothesis["original"] == {"id": "original-test-0", "premise": "p", "label": "neutral"}
    assert (other["premise"], other["original"]["hypothesis"]) == ('"r"', "h")

    mine = put(copy / "copa/dev.jsonl", [{"id": "mine"}])
    spawn("-m", "data.prepare", "--from", raw, "--data-dir", copy)
    assert jsonl(mine) == [{"id": "mine"}]
    written = [path.relative_to(copy) for path in copy.rglob("*.jsonl") if path != mine]
    assert len(written) == 42 and all(jsonl(copy / path) == jsonl(out / path) for path in written)


@pytest.mark.parametrize("fault", ["absent", "cut short"])
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(served, raw, tmp_path, fault):
    name = "heuristics_evaluation_set.txt"
    if fault == "absent":
        prepare.URLS[name] += ".gone"
    prepare.CHECKSUMS[prepare.URLS[name]] = hashlib.sha256((raw / name).read_bytes() + b"the rest").hexdigest()
    with pytest.raises(InputError, match=f"save it as .*raw/{name}"):
        prepare.prepare("hans", tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def failing(monkeypatch, times, reason):
    """Make the first requests fail. Returns the list of all that are made."""
    requests, real = [], urllib.request.urlopen

    def urlopen(url, **options):
        requests.append(url)
        if len(requests) <= times:
            raise urllib.error.URLError(reason)
        return real(url, **options)

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    return requests


def test_a_download_is_tried_again(served, tmp_path, monkeypatch):
    requests = failing(monkeypatch, 2, ConnectionResetError())
    assert prepare.prepare("hans", tmp_path) and len(requests) == 3 and len(jsonl(tmp_path / "hans/test.jsonl")) == 1


def test_a_404_is_not_tried_again(served, tmp_path, monkeypatch):
    requests = failing(monkeypatch, 0, None)
    prepare.URLS["heuristics_evaluation_set.txt"] += ".gone"
    prepare.CHECKSUMS[prepare.URLS["heuristics_evaluation_set.txt"]] = "0" * 64
    with pytest.raises(InputError, match="Not Found|not found") as error:
        prepare.prepare("hans", tmp_path)
    assert len(requests) == 1 and "try again" not in str(error.value)


def test_missing_certificates_are_named_and_not_tried_again(served, tmp_path, monkeypatch):
    requests = failing(monkeypatch, 3, ssl.SSLCertVerificationError("unable to get local issuer certificate"))
    with pytest.raises(InputError, match="Install Certificates") as error:
        prepare.prepare("hans", tmp_path)
    assert len(requests) == 1 and "try again" not in str(error.value)


def test_a_folder_without_the_right_files(tmp_path):
    flags = ["snli", "--from", tmp_path, "--data-dir", tmp_path / "out"]
    assert "no upstream files of snli" in refused("data/prepare.py", *flags)
    (tmp_path / "snli_1.0.zip").write_text("not a zip")
    assert "snli_1.0.zip is not in snli's upstream format" in refused("data/prepare.py", *flags)


@pytest.mark.parametrize(("shots", "seed"), [(16, 42), (3, 7)])
def test_the_partition_rule_is_lm_bffs(shots, seed):
    rows = [Row({"id": str(n), "label": NLI[n * n % 7 % 3]}) for n in range(500)]
    shuffled = list(rows)
    np.random.RandomState(seed).shuffle(shuffled)
    train, dev = few_shot(rows, shots, seed)
    for label in NLI:
        expected = [row for row in shuffled if row["label"] == label]
        assert [row for row in train if row["label"] == label] == expected[:shots]
        assert [row for row in dev if row["label"] == label] == expected[shots : 2 * shots]


def test_a_sample_covers_the_subcases_equally_whatever_the_files_order():
    rows = [Row(row) for row in hans_style()]
    assert set(Counter(row["subcase"] for row in sample(rows, 36)).values()) == {3}
    assert sample(rows[::-1], 36) == sample(rows, 36)[::-1] != sample(rows, 36, seed=1)[::-1]
