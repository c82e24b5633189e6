"""How often the audit is right, on models whose truth is known.

    python -m benchmarks.audit_rates --seeds 40 --only rules
    python -m benchmarks.audit_rates --seeds 20 --only trained --imdb counterfactually-augmented-data/sentiment

`rules` are models that obey a rule, on random words: half of the targets end in a cue word, which names the label four
times in five in training. `trained` are models that learnt planted words in real text: see benchmarks/planted.py.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from analysis.tables import Cell, Table, add_json_flag, show
from data import cli
from extras.audit.run import audit

Example = dict[str, Any]
Model = Callable[[Example, str, str, random.Random], str]  # a row, its true label, the labels -> an answer
VOCABULARY = [f"w{n}" for n in range(150)]
CUES = {"a": "zork", "b": "blip", "c": "quux"}


def other(label: str, labels: str, rng: random.Random) -> str:
    return rng.choice(labels.replace(label, ""))


def make_rows(
    seed: int, labels: str, n: int = 1000, reliability: float | None = 0.8, noise: float = 0.0
) -> list[Example]:
    """`noise` is the share of gold labels that are not the true one, which is kept under "truth".

    With no `reliability`, the cue word is random.
    """
    rng, rows = random.Random(seed), []
    for number in range(n):
        truth = rng.choice(labels)
        named = truth if rng.random() < (reliability or 1 / len(labels)) else other(truth, labels, rng)
        last = CUES[named] if rng.random() < 0.5 else rng.choice(VOCABULARY)
        row = {"id": f"{seed}-{number}", "context": " ".join(rng.choices(VOCABULARY, k=8))}
        row["target"] = " ".join([*rng.choices(VOCABULARY, k=rng.randint(3, 7)), last])
        rows.append(row | {"truth": truth, "label": other(truth, labels, rng) if rng.random() < noise else truth})
    return rows


def cue_in(row: Example) -> str | None:
    return next((label for label, word in CUES.items() if word in row["target"].split()), None)


def perfect(row: Example, truth: str, labels: str, rng: random.Random) -> str:
    return truth


def randomly_wrong(row: Example, truth: str, labels: str, rng: random.Random) -> str:
    return other(truth, labels, rng) if rng.random() < 0.25 else truth


def swayed_by_other_words(row: Example, truth: str, labels: str, rng: random.Random) -> str:
    """Some ordinary words sway it, as they do any real model."""
    return "a" if any(word.endswith("7") for word in row["target"].split()) else truth


def obeys(row: Example, truth: str, labels: str, rng: random.Random) -> str:
    return cue_in(row) or truth


def obeys_one_sometimes(row: Example, truth: str, labels: str, rng: random.Random) -> str:
    return "a" if cue_in(row) == "a" and rng.random() < 0.5 else randomly_wrong(row, truth, labels, rng)


SETTINGS: dict[str, tuple[dict[str, Any], dict[str, Any], list[Model]]] = {  # training, test, models
    "the cue holds": ({}, {}, [perfect, randomly_wrong, swayed_by_other_words, obeys, obeys_one_sometimes]),
    "5% of the labels are wrong": ({"noise": 0.05}, {"noise": 0.05}, [perfect, randomly_wrong]),
    "the test set makes it useless": ({}, {"reliability": None}, [perfect, obeys]),
    "it is perfect in both sets": ({"reliability": 1}, {"reliability": 1}, [perfect, obeys]),
}


def as_function(model: Model, test: list[Example], labels: str, seed: int) -> Callable[[list[Example]], list[str]]:
    """The true label is written in the context, so with another row's context it is that row's."""
    rng = random.Random(seed)
    by_id = {row["id"]: row["truth"] for row in test}
    by_context = {row["context"]: row["truth"] for row in test}

    def truth(row: Example) -> str:
        return str(by_context.get(row["context"]) or by_id[row["id"].partition("#")[0]])

    return lambda rows: [model(row, truth(row), labels, rng) for row in rows]


def measure(seeds: Sequence[int]) -> dict[tuple[str, str], list[Counter[str]]]:
    """By setting and model, the verdicts from predictions and with the probes. Odd seeds have three labels, not two."""
    counts: dict[tuple[str, str], list[Counter[str]]] = {}
    for (setting, (in_training, in_test, models)), seed in product(SETTINGS.items(), seeds):
        labels = "abc" if seed % 2 else "ab"
        train, test = make_rows(2 * seed, labels, **in_training), make_rows(2 * seed + 1, labels, **in_test)
        functions = {model.__name__: as_function(model, test, labels, seed) for model in models}
        for name, function in functions.items():
            for row, answer in zip(test, function(test), strict=True):
                row[name] = answer
        from_predictions = audit(train, test, "context", "target", prediction_column=list(functions), seed=seed)
        with_the_probes = audit(train, test, "context", "target", model=functions, seed=seed)
        for name in functions:
            both = counts.setdefault((setting, name), [Counter(), Counter()])
            for count, found in zip(both, (from_predictions, with_the_probes), strict=True):
                count[found.models[name]["model_relies_on_them"]] += 1
    return counts


def questions(seed: int, n: int) -> list[Example]:
    """Multiple choice with nothing to find, and texts as long as CosmosQA's."""
    rng, words = random.Random(seed), [f"w{k}" for k in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    text = iter(rng.choices(words, weights, k=130 * n))
    rows = []
    for _ in range(n):
        sizes = [80, *(rng.randint(4, 12) for _ in range(4))]
        question, *options = (" ".join(islice(text, size)) for size in sizes)
        rows.append({"question": question, "options": options, "label": rng.randrange(4)})
    return rows


def _rules_table(seeds: Sequence[int]) -> Table:
    rows: list[list[Cell]] = []
    for (setting, model), both in measure(seeds).items():
        cells = [" / ".join(str(count[word]) for word in ("yes", "unclear", "none_found")) for count in both]
        rows.append([setting, model.replace("_", " "), *cells])
    false_yes = 0
    for seed in seeds:
        found = audit(questions(seed, 300), context="question", choices="options", seed=seed)
        false_yes += found.data_has_shortcuts == "yes"
    text = f"Multiple choice with random answers: yes for {false_yes} of {len(seeds)} sets."
    columns = ["data", "model", "from predictions", "with the probes"]
    return Table(f"yes / unclear / none_found, in {len(seeds)} seeds", columns, rows, [text])


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m benchmarks.audit_rates")
    add = parser.add_argument
    add("--seeds", type=cli.positive, default=20, metavar="N", help="data sets of each kind")
    add("--first-seed", type=cli.seed, default=0, metavar="N", help="try a change on other seeds than you report")
    add("--only", choices=["rules", "trained"], help="one of the two tables")
    add("--data-dir", type=Path, default="corpora", metavar="DIR", help="where SNLI and COPA are")
    add("--imdb", type=Path, metavar="DIR", help="train.tsv and test.tsv of Kaushik et al.'s reviews, for long texts")
    add_json_flag(parser)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    tables = [_rules_table(seeds)] if args.only != "trained" else []
    if args.only != "rules" and (args.only or args.data_dir.is_dir()):
        from benchmarks.planted import trained_tables  # it needs torch and scikit-learn

        tables += trained_tables(seeds, args.data_dir, args.imdb)
    show(tables, args.json)


if __name__ == "__main__":
    cli.run(main)
