"""The n-grams' fast paths against the obvious ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from data.tokens import is_word, number_words, overlap, words
from extras.audit.words import number_by_high_bits, overlap_shares
from model.ngrams import CHUNK, LONGEST, hash_ngrams, load_ngrams, ngram_logits, save_ngrams, train_ngrams
from model.numbering import number_by_appearance

HALVES = st.sampled_from([0, 1, 7, 2**31, 2**32 - 1])  # few, so that hashes often share one half or both
SENTENCES = st.lists(st.sampled_from("abc"), max_size=7).map(" ".join)


@given(st.lists(st.builds(lambda high, low: high << 32 | low, HALVES, HALVES), min_size=1))
def test_hashes_are_numbered_as_a_dict_would(hashes):
    expected = {x: n for n, x in enumerate(dict.fromkeys(hashes))}
    different, their_numbers, numbers = (x.tolist() for x in number_by_appearance(np.array(hashes, np.uint64)))
    assert list(zip(different, their_numbers, strict=True)) == sorted(expected.items())
    assert numbers == [expected[x] for x in hashes]


@given(st.lists(st.builds(lambda high: high << 32 | 12345, HALVES), min_size=1))
def test_hashes_that_differ_in_their_high_bits_get_the_same_numbers_from_one_sort(hashes):
    expected = number_by_appearance(np.array(hashes, np.uint64))[2]
    assert number_by_high_bits(np.array(hashes, np.uint64)).tolist() == expected.tolist()


@given(st.lists(st.text("aΣİß'’.,1_ \t\u00a0\u2028\x1cनहीं你\u0301", max_size=12), max_size=6), st.booleans())
def test_words_split_piece_by_piece_are_the_whole_texts(texts, keep_marks):
    vocabulary, numbered = number_words(texts, keep_marks)
    expected = [words(text, keep_marks) for text in texts]
    assert numbered.counts.tolist() == list(map(len, expected))
    assert [vocabulary[n] for n in numbered.values] == sum(expected, [])


@given(st.lists(st.fixed_dictionaries({"x": SENTENCES, "y": SENTENCES}), min_size=1, max_size=5))
def test_each_ngram_of_each_field_has_a_hash_of_its_own(rows):
    def ngrams(row):
        for field in "xy":
            tokens = [*row[field].split(), "</s>"]
            for start in range(len(tokens)):
                for end in range(start + 1, min(start + LONGEST, len(tokens)) + 1):
                    yield field, *tokens[start:end]

    ((hashes, counts),) = hash_ngrams(rows, ["x", "y"], False)
    assert counts.tolist() == [len(list(ngrams(row))) for row in rows]
    plain = [gram for row in rows for gram in ngrams(row)]
    assert len(set(plain)) == len(set(hashes)) == len(set(zip(plain, hashes, strict=True)))


def test_a_word_keeps_its_marks_but_a_stored_model_keeps_its_rule(tmp_path):
    assert words("यह नहीं है। It's fine") == ["यह", "नहीं", "है", "।", "it's", "fine"]
    rows = [{"x": "नहीं", "label": "no"}, {"x": "हाँ", "label": "yes"}] * 8
    new = train_ngrams(rows, ["x"], ["no", "yes"])
    save_ngrams(new, tmp_path / "new")
    cut_up = [row | {"x": " ".join(words(row["x"], keep_marks=False))} for row in rows]
    old = train_ngrams(cut_up, ["x"], ["no", "yes"])  # what version 0.1 learnt from `rows`, and how it stored it
    save_file({name: getattr(old, name) for name in ("features", "weights", "bias")}, tmp_path / "old")
    for name, expected in {"new": ngram_logits(new, rows, ["x"]), "old": ngram_logits(old, cut_up, ["x"])}.items():
        np.testing.assert_array_equal(ngram_logits(load_ngrams(tmp_path / name), rows, ["x"]), expected)


def test_overlap_of_many_rows_is_that_of_each_row():
    rng, rows = np.random.RandomState(0), 2 * CHUNK + 5
    fields = [[" ".join(rng.choice(list("abcdefgh,"), rng.randint(6))) for _ in range(rows)] for _ in range(3)]
    vocabulary, numbered = number_words(text for texts in fields for text in texts)
    *contexts, target = (numbered.take(np.arange(rows) + n * rows) for n in range(3))
    shares = overlap_shares(contexts, target, np.array(list(map(is_word, vocabulary))))
    assert shares.tolist() == [overlap(f"{a} {b}", text) for a, b, text in zip(*fields, strict=True)]
