"""The audit's page, console and rows.csv; and its folder, which loses nothing."""

import csv
import errno
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import call, ok, put, refused

from audit import audit
from benchmarks.audit_rates import cue_in, make_rows
from data.cli import InputError

PAIR = {"context": "context", "target": "target"}
FIELDS = ["--context", "context", "--target", "target"]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    status, said, _ = call("audit.py", "--demo", "--out", out)
    assert not status
    return out, said, json.loads((out / "audit.json").read_text(encoding="utf-8"))


def test_the_demo_says_what_it_is_and_tells_its_two_models_apart(demo):
    out, said, numbers = demo
    verdicts = [(keys["model_relies_on_them"], keys["model_uses_context"]) for keys in numbers["models"].values()]
    assert verdicts == [("yes", "no"), ("none_found", "yes")]
    assert "generated" in said and said.endswith(f"Report: {out / 'report.html'}\n")


def test_the_page_is_one_file_whose_charts_are_text_and_whose_numbers_are_in_the_json(demo):
    out, _, numbers = demo
    page = (out / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<link|<img|src=|href=\"[^#]|@import", page)
    accuracy, cues = (
        ["".join(x.itertext()) for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]
        for svg in re.findall("<svg.*?</svg>", page, re.DOTALL)
    )
    drawn = [text for text in accuracy if re.fullmatch(r"\d+\.\d", text)]
    assert (
        drawn == [f"{row['accuracy of all rows']['value']:.1f}" for row in numbers["charts"]["accuracy"]["rows"]]
        and len(drawn) == 4
    )
    assert {row["cue"] for row in numbers["charts"]["cues"]["rows"]} <= set(cues)
    assert "it says does not follow" in page and "<mark>really</mark>" in page
    assert page.index("Next: ") < page.index("<svg") < page.index("<details>")


def test_without_matplotlib_the_page_has_the_tables(no_figures):
    page = audit(make_rows(0, "ab"), **PAIR)._repr_html_()
    assert "<svg" not in page and "A baseline of the target alone</td>" in page


def test_markup_in_a_name_stays_text_in_the_charts():
    rows = [row | {"label": f"<b>&$x^2$\x01你好{row['label']}"} for row in make_rows(0, "ab", 400)]
    page = audit(rows, **PAIR, model={"<script>": lambda some: [rows[0]["label"]] * len(some)})._repr_html_()
    texts = ["".join(ElementTree.fromstring(svg).itertext()) for svg in re.findall("<svg.*?</svg>", page, re.DOTALL)]
    assert "<script>" in texts[0] and "<b>&$x^2$ 你好a" in texts[1] and "<script" not in page


@pytest.mark.parametrize("models", [1, 30])
def test_the_console_has_one_line_for_each_model(tmp_path, no_figures, models):
    columns = [f"a model called {n}" for n in range(models)]
    rows = [row | dict.fromkeys(columns, cue_in(row) or row["label"]) for row in make_rows(0, "abc")]
    flags = ["--train", put(tmp_path / "d.jsonl", rows), *FIELDS, "--prediction-column", *columns]
    _, said, _ = call("audit.py", *flags, "--out", tmp_path / "out")
    assert (
        len(said.splitlines()) <= 18 + models
        and said.count("| a model called") == models
        and all(word in said for word in ("zork", "blip", "quux"))
    )


def test_rows_csv_has_every_test_row_with_the_most_guessable_first(tmp_path, no_figures):
    test = [row | {"id": f"={n}", "context": "@SUM(1)", "said": "a"} for n, row in enumerate(make_rows(1, "ab", 300))]
    audit(make_rows(0, "ab"), test, **PAIR, prediction_column="said").save(tmp_path)
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert sorted(line["id"] for line in lines) == sorted(f"'={n}" for n in range(300))
    sureness = [float(line["baseline confidence"]) * (1 if line["baseline"] == line["label"] else -1) for line in lines]
    assert sureness == sorted(sureness, reverse=True) and float(lines[0]["weight"]) < 1 < float(lines[-1]["weight"])
    for line in lines:
        assert (line["said"], line["context"], '"zork"' in line["cues"]) == ("a", "'@SUM(1)", cue_in(line) == "a")


@pytest.mark.parametrize("theirs", ["audit.json", "report.md", "rows.csv", "probes/test.jsonl", "probes"])
def test_someone_elses_file_is_refused_before_any_work(tmp_path, theirs):
    put(tmp_path / "out" / theirs, [{"format": 1, "tool": "another"}])
    before = contents(tmp_path)
    assert "choose another folder" in refused("audit.py", "--train", "absent.csv", *FIELDS, "--out", tmp_path / "out")
    assert contents(tmp_path) == before


def test_an_out_under_a_file_is_refused_before_any_work(tmp_path):
    out = put(tmp_path / "file", []) / "out"
    assert "is a file" in refused("audit.py", "--train", "absent.csv", *FIELDS, "--out", out)


def test_only_what_an_audit_wrote_is_replaced(tmp_path, no_figures):
    one, other, out = (
        put(tmp_path / "1.jsonl", make_rows(0, "ab", 200)),
        put(tmp_path / "2.jsonl", make_rows(1, "ab", 200)),
        tmp_path / "out",
    )
    mine = [put(out / name, [{"mine": 1}]) for name in ("figures/mine.png", "figures/cues.png", "probes/answers.jsonl")]
    audit(one, **PAIR).save(out)
    trained_on = (out / "probes/train.jsonl").read_bytes()
    audit(one, **PAIR, model=lambda rows: ["a"] * len(rows)).save(out)
    assert (out / "probes/train.jsonl").read_bytes() == trained_on
    assert "no edit sheet" not in ok("audit.py", "--train", other, "--test", one, "--target", "target", "--out", out)
    assert not {"probes/train.jsonl", "bias.jsonl", "probes/other-context.jsonl"} & contents(out).keys()
    assert all(path.read_text() == '{"mine": 1}\n' for path in mine)
    ok("audit.py", "--train", one, "--target", "target", "--out", tmp_path / "new")
    assert "no edit sheet: it is for pairs" in (tmp_path / "new/report.md").read_text(encoding="utf-8")


def test_an_edited_rows_csv_is_kept_and_a_sheet_of_other_data_is_not_passed_off(tmp_path, no_figures):
    found = audit(make_rows(0, "ab", 200), **PAIR)
    for _ in range(2):
        found.save(tmp_path)
    assert not list(tmp_path.glob("rows.earlier*")) and "lists test rows" in (tmp_path / "report.md").read_text("utf-8")
    (tmp_path / "rows.csv").write_text("my notes")
    sheet = (tmp_path / "edit_sheet.csv").read_bytes()
    audit(make_rows(1, "ab", 200), **PAIR).save(tmp_path)
    assert (tmp_path / "rows.earlier-1.csv").read_text() == "my notes"
    assert (tmp_path / "edit_sheet.csv").read_bytes() == sheet
    warnings = json.loads((tmp_path / "audit.json").read_text("utf-8"))["warnings"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert len(warnings) == 2 and all(x in page for x in warnings) and "lists test rows" not in page


def test_a_folder_of_the_last_release_is_replaced_whole(tmp_path, no_figures):
    put(tmp_path / "audit.json", [{"format": 1, "data_has_shortcuts": "yes", "model_relies_on_them": "untested"}])
    for name in ("report.md", "figures/model.png", "probes/reordered.jsonl"):
        put(tmp_path / name, [])
    audit(make_rows(0, "ab", 200), **PAIR).save(tmp_path)
    listed = json.loads((tmp_path / "audit.json").read_text())["files"]
    assert contents(tmp_path).keys() == {*listed, "audit.json", "edit_sheet.csv"}


def test_a_failure_at_any_step_leaves_the_old_audit_whole(tmp_path, no_figures, monkeypatch):
    audit(make_rows(0, "ab", 100), **PAIR).save(tmp_path)
    old, new, rename = contents(tmp_path), audit(make_rows(1, "ab", 100), **PAIR), Path.replace
    for failing in range(1, 100):
        calls = []

        def replace(path, target, calls=calls, failing=failing):
            calls.append(path)
            if len(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return rename(path, target)

        monkeypatch.setattr(Path, "replace", replace)
        try:
            new.save(tmp_path)
            break
        except (OSError, InputError):
            assert contents(tmp_path) == old
    assert 20 < failing < 99 and contents(tmp_path)["rows.csv"] != old["rows.csv"]
