"""Files as people save them."""

import csv
import gzip
import io
import json
import os
from dataclasses import replace
from unicodedata import normalize

import pyarrow.parquet
import pytest
from conftest import jsonl, ok, put
from hypothesis import given, settings
from hypothesis import strategies as st

from data.cli import InputError
from data.formats.records import read_rows
from data.formats.sheet import guard, unguard
from data.formats.text import MAX_ROW
from data.prediction_files import read_predictions
from data.reader import read_examples, read_task
from data.tasks import CUSTOM, HANS, TASKS, with_fields

SNLI = TASKS["snli"]
HEADER = "id,premise,hypothesis,label\n"


LETTERS = st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")
ODD = st.sampled_from(["007", "N/A", "null", "1e5", "TRUE", '"a" b', "a,b;c\td", "x\ny", "{", "=1", "", "\x1b[31mred"])
TEXTS = (ODD | st.text(LETTERS, max_size=20).filter(lambda text: "\t" not in text)).map(str.strip)


@st.composite
def files(draw):
    form = draw(st.sampled_from(["jsonl", "json", ",", ";", "\t"]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig"]))
    has_ids, restyle = draw(st.booleans()), draw(st.sampled_from([str, str.upper, str.title, " {} ".format]))
    cells = st.tuples(TEXTS, TEXTS, st.sampled_from(SNLI.labels))
    rows = [
        {"id": f"00{n}" if has_ids else f"row-{n}", "premise": p, "hypothesis": h, "label": label}
        for n, (p, h, label) in enumerate(draw(st.lists(cells, min_size=1, max_size=4)))
    ]
    saved = [
        {restyle(k): restyle(x) if k == "label" else x for k, x in row.items() if has_ids or k != "id"} for row in rows
    ]
    if form == "jsonl":
        text = "\n\n".join(json.dumps(row, ensure_ascii=False) for row in saved)
    elif form == "json":
        text = json.dumps(saved, ensure_ascii=False, indent=draw(st.sampled_from([None, 2])))
    else:
        writer = csv.writer(
            out := io.StringIO(), delimiter=form, lineterminator="\n", quoting=draw(st.sampled_from([0, 1]))
        )
        writer.writerows(draw(st.sampled_from([[], [["My data, 2026"], []], [[""] * 4]])))
        writer.writerows([saved[0], *(row.values() for row in saved), [""] * len(saved[0])])
        text = out.getvalue()
    content = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"]))).encode(encoding)
    suffix = draw(st.sampled_from([{",": "csv", ";": "csv", "\t": "tsv"}.get(form, form), "txt"]))
    return (rows, f"{suffix}.gz", gzip.compress(content)) if draw(st.booleans()) else (rows, suffix, content)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(files())
def test_every_form_reads_back(tmp_path_factory, file):
    rows, suffix, content = file
    (path := tmp_path_factory.getbasetemp() / f"form.{suffix}").write_bytes(content)
    assert read_examples(path, SNLI) == rows


@given(st.text("'=+-@ a\t", max_size=5))
def test_a_sheets_cell_is_never_a_formula_and_reads_back(text):
    assert unguard(guard(text)) == text and not guard(text).lstrip().startswith(tuple("=+-@"))


def read(tmp_path, content, name="d.csv", task=SNLI, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(tmp_path / name, task, **options)


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [("café", "cp1252", 3), ("café", "mac_roman", 3), ("Привет", "cp1251", 3), ("你好", "gbk", 3)]
    + [("plain", "utf-16", 1), ("plain", "utf-16-le", 1), ("plain", "utf-16-be", 1)],
)
def test_another_encoding_is_refused_with_its_line_and_the_remedy(tmp_path, text, encoding, line):
    with pytest.raises(InputError, match=f"d.csv:{line}: not UTF-8 text; save it as UTF-8"):
        read(tmp_path, f"{HEADER}1,p,h,neutral\n2,{text},h,neutral\n".encode(encoding))


def test_glue_and_hans_files_are_unquoted(tmp_path):
    glue = "index\tpairID\tsentence1_parse\tsentence1\tsentence2\tlabel1\tgold_label\n"
    glue += '0\ta\t()\t"Go\t"home"\tneutral\tentailment\n1\tb\t()\tnow"\th\tneutral\tx\ty\tz\tw\tneutral\n'
    rows = [(row["id"], row["premise"], row["hypothesis"], row["label"]) for row in read(tmp_path, glue, "d.tsv")]
    assert rows == [("a", '"Go', '"home"', "entailment"), ("b", 'now"', "h", "neutral")]
    hans = 'gold_label\tsentence1_parse\tsentence1\tsentence2\tpairID\theuristic\nnon-entailment\t()\t"p"\th\tex0\tc\n'
    assert read(tmp_path, hans, "d.txt", HANS)[0].items() >= {"id": "ex0", "premise": '"p"', "heuristic": "c"}.items()


def test_another_tsv_is_unquoted_only_if_it_does_not_parse_strictly(tmp_path):
    header = "premise\thypothesis\tlabel\n"
    assert read(tmp_path, header + '"a ""b"""\th\tneutral\n', "d.tsv")[0]["premise"] == 'a "b"'
    assert read(tmp_path, header + '"a" b\th\tneutral\n', "d.tsv")[0]["premise"] == '"a" b'


def test_numbers_need_a_mapping_and_unlabelled_rows_are_counted(tmp_path, capsys):
    text = "".join(json.dumps({"premise": "p", "hypothesis": "h", "label": x}) + "\n" for x in (0, -1, None, "-", True))
    with pytest.raises(InputError, match="d.jsonl:1: the label '0'.*--label-map"):
        read(tmp_path, text, "d.jsonl")
    rows = read(tmp_path, text, "d.jsonl", label_map={"0": "neutral", "-1": "", "true": "entailment"})
    assert [(row["id"], row["label"]) for row in rows] == [("row-0", "neutral"), ("row-4", "entailment")]
    assert "skipped 3 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.csv", HEADER + '1,"p\nq",h,neutral\n2,p,and,h,neutral\n', "d.csv:4: 5 fields under a header of 4"),
        ("d.csv", HEADER + '1,"p,h,neutral\n2,p,h,neutral\n', "d.csv:2: broken quoting"),
        ("d.csv", "id,premise,claim,label\n1,p,h,neutral\n", "d.csv:1: no column 'hypothesis'"),
        ("d.csv", "premise,Premise,hypothesis,label\na,b,h,neutral\n", "two fields are called 'premise'"),
        ("d.csv", HEADER, "has no rows"),
        ("d.csv", "", "has no rows"),
        ("d.csv", HEADER + "1," + "p" * MAX_ROW + ",h,neutral\n", "d.csv:2: the row has over"),
        ("d.csv", HEADER + "1,p,h\n", "d.csv:2: 3 fields under a header of 4"),
        ("d.tsv", 'premise\thypothesis\tlabel\n"a\tb\tneutral\nc"\td\tneutral\n', r'd.tsv:2: a quote \("\) opens'),
        ("d.tsv", "A cook left.\tNobody left.\tneutral\n" * 2, "seems to have no header"),
        ("d.txt", "__label__neutral A cook left.\n", "fastText's format"),
        ("d.xml", "<items>\n</items>\n", "XML"),
        ("d.json", '{"premise": {"0": "p"}, "hypothesis": {"0": "h"}, "label": {"0": "neutral"}}', "by column"),
        ("d.json", '{\n"premise": ["p"],\n"hypothesis": ["h"]\n}', "by column"),
        ("d.json", '{"columns": ["premise"], "data": [["p"]]}', "by column"),
        ("d.json", '{"train": [{"premise": "p"}], "test": [{"premise": "q"}]}', "both 'train' and 'test'"),
        (
            "d.json",
            '[{"id": 1, "data": {"premise": "p", "hypothesis": "h"}}]',
            "nested under 'data'; name it data.premise",
        ),
        ("d.xlsx", b"PK\x03\x04\x14\x00", "d.xlsx:1: not UTF-8"),
        ("d.csv.gz", gzip.compress(HEADER.encode() * 9)[:-9], "damaged gzip"),
        ("d.jsonl", '{"a": 1}\n\n{"a": \n', "d.jsonl:3: broken JSON"),
        ("d.jsonl", '{"a": 1}\n[1]\n', "d.jsonl:2: not a JSON object"),
        ("d.jsonl", '{"premise": "\\ud800"}\n', "d.jsonl:1: broken JSON"),
        (
            "d.jsonl",
            '{"premise": [1], "hypothesis": "h", "label": "neutral"}\n',
            "d.jsonl:1: 'premise' is .1., not text",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_broken_names_its_line_and_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


def pair(premise="p", **more):
    return {"premise": premise, "hypothesis": "h", "label": "neutral"} | more


@pytest.mark.parametrize(
    "premise",
    [
        ["It rains.", "We stay."],
        [{"role": "user", "content": [{"type": "text", "value": "It rains."}, {"text": "We stay."}]}],
        [{"role": "user", "content": [{"type": "input_text", "text": "It rains. We stay."}]}],
        [{"role": "user", "parts": ["It rains.", {"text": "We stay."}]}],
        {"from": "human", "text": "It rains. We stay."},
    ],
)
def test_sentences_and_the_parts_of_a_message_are_one_text(tmp_path, premise):
    assert read_examples(put(tmp_path / "d.jsonl", [pair(premise)]), SNLI)[0]["premise"] == "It rains. We stay."


@pytest.mark.parametrize(
    "message",
    [
        {"body": "It rains."},
        {"content": None},
        {"content": [{"type": "text", "text": "Look."}, {"type": "image", "value": "a.png"}]},
        {"content": "", "tool_calls": [{"name": "weather"}]},
    ],
)
def test_a_message_that_is_not_text_is_never_read_as_empty(tmp_path, message):
    with pytest.raises(InputError, match="d.jsonl:1: this part of a chat is not text"):
        read_examples(put(tmp_path / "d.jsonl", [pair([{"role": "user"} | message])]), SNLI)


def test_an_object_of_records_has_its_keys_for_ids_unless_they_have_their_own(tmp_path):
    rows = read(tmp_path, json.dumps({"q7": pair("a"), "q3": pair("b")}, indent=1), "d.json")
    assert rows == [pair("a", id="q7"), pair("b", id="q3")]
    (path := tmp_path / "p.json").write_text(json.dumps({"0": {"idx": 5, "prediction": "neutral"}}))
    assert read_predictions(path)[0]["id"] == "5"


def test_rejected_annotations_are_left_out_and_counted(tmp_path, capsys):
    def ids(rows, task=SNLI):
        return [row["id"] for row in read_examples(put(tmp_path / "d.jsonl", rows), task)]

    rows = [pair(answer=answer) for answer in ("reject", "accept", "ignore")]
    assert ids(rows) == ["row-1"] and "skipped 2 rejected rows" in capsys.readouterr().err
    with pytest.raises(InputError, match="every row is rejected"):
        ids(rows[:1])
    # Here `answer` is the label, a text, a model's answer, and any word.
    assert len(ids(rows, with_fields(CUSTOM, target=["premise"], label="answer"))) == 3
    assert len(ids(rows, with_fields(CUSTOM, target=["answer"]))) == 3
    assert len(ids([row | {"label": "accept"} for row in rows], replace(SNLI, labels=()))) == 3
    assert len(ids([*rows, pair(answer="Paris")])) == 4


SHEET = {"id": "edit-0", "original_id": "7", "original_label": "entailment"} | pair("old", edited_premise="new")


def sheet(folder, *without):
    line = {key: cell for key, cell in SHEET.items() if key not in without}
    (folder / "sheet.csv").write_text(",".join(line) + "\n" + ",".join(line.values()))
    return folder / "sheet.csv"


@pytest.mark.parametrize("without", ["original_id", "original_label", "original_id original_label", "label"])
def test_a_sheet_that_lacks_a_column_is_refused(tmp_path, without):
    with pytest.raises(InputError, match=f"edit sheet with no column '{without.split()[0]}'"):
        read_examples(sheet(tmp_path, *without.split()), SNLI, labelled=False)


@pytest.mark.parametrize("without", ["premise", "edited_premise"])
def test_a_sheet_that_lacks_either_context_is_refused(tmp_path, without):
    with pytest.raises(InputError, match="no line is filled in; keep the old context"):
        read_examples(sheet(tmp_path, without), SNLI)


def test_a_sheets_labels_are_never_renamed_twice(tmp_path):
    path = sheet(tmp_path)
    assert read_examples(path, SNLI, {"0": "entailment", "1": "neutral"}) == read_examples(path, SNLI)
    for twice in ({"entailment": "neutral", "neutral": "Entailment"}, {"1": "0", "2": "1"}):
        with pytest.raises(InputError, match="--label-map would rename again; drop it"):
            read_examples(path, SNLI, twice)


def test_a_sheet_is_edited_whatever_the_data_is_like(tmp_path):
    edit = pair("new", id="edit-0", original={"id": "7", "label": "entailment", "premise": "old"})
    path = sheet(tmp_path)
    assert read_task(path, replace(SNLI, label="gold"), columns=["premise", "hypothesis", "gold"])[1] == [edit]
    data = put(tmp_path / "d.jsonl", [pair(original_label="x", edited_by="me")])
    for files in ([data, path], [path, data]):
        assert sorted(row["premise"] for row in read_task(files, SNLI)[1]) == ["new", "p"]


@pytest.mark.parametrize("name", ["d.jsonl", "d.parquet"])
def test_a_pipe_is_refused_and_not_waited_for(tmp_path, name):
    os.mkfifo(tmp_path / name)
    with pytest.raises(InputError, match="if it is a pipe"):
        read_examples(tmp_path / name, SNLI)


def test_the_limits_hold_for_lists_and_for_parquet(tmp_path, monkeypatch):
    rows, parquet = [{"options": ["a", "b"] * (MAX_ROW // 8), "label": "choice1"}], tmp_path / "d.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), parquet)
    for path in (put(tmp_path / "d.jsonl", rows), parquet):
        with pytest.raises(InputError, match="the row has over"):
            read_examples(path, with_fields(CUSTOM, choices=["options"]))
    monkeypatch.setattr("data.formats.parquet.MAX_FILE", 100_000)
    with pytest.raises(InputError, match="which is the limit"):
        read_examples(parquet, SNLI)


def test_decomposed_accents_give_the_same_run_and_an_earlier_run_reads_them_as_it_did(tmp_path):
    rows = [{"café": text, "label": label} for text, label in [("thé sucré", "été"), ("no", "non")] * 9]
    logits = {}
    for form in ("NFC", "NFD"):
        data = tmp_path / f"{form}.jsonl"
        data.write_text(normalize(form, "".join(json.dumps(x, ensure_ascii=False) + "\n" for x in rows)), "utf-8")
        flags = ["--model", "ngrams", "--train", data, "--target", "café", "--dev", tmp_path / "NFC.jsonl"]
        ok("train_head.py", *flags, "--out", tmp_path / form)
        logits[form] = jsonl(tmp_path / form / "predictions/dev.jsonl")
    assert logits["NFC"] == logits["NFD"]

    record = json.loads((tmp_path / "NFC/run.json").read_text("utf-8"))
    del record["task"]["composes"]
    (tmp_path / "NFC/run.json").write_text(json.dumps(record))
    ok("predict.py", "--model", tmp_path / "NFC", "--data", tmp_path / "NFD.jsonl", "--out", tmp_path / "p.jsonl")
    assert jsonl(tmp_path / "p.jsonl")[0]["logits"] != logits["NFC"][0]["logits"]


def test_a_repeated_key_among_records_is_refused(tmp_path):
    path = tmp_path / "rows.json"
    path.write_text('{"q1": {"text": "a", "label": "x"},\n"q1": {"text": "b", "label": "y"}\n}')
    with pytest.raises(InputError, match="the key 'q1' comes twice"):
        read_rows(path, ["text"])
