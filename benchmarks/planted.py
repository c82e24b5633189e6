"""The audit on trained models and real text, with words planted so that the truth is known.

Each seed draws a word for each label, and puts one at a random place in 40% of the rows. It names the label nine times
in ten. With a single text, the audit is given those words with `cue`. These are then audited on those rows:

    guilty     trained on them
    repaired   trained on the same rows, but with the words inserted at random
    twin       trained on the same rows without the words
    permuted   trained on them with the labels permuted, so that every word has a weight, but only by chance
    reader     knows each row's true label, while 5% of the gold labels are wrong

With a single text the twin is also audited on the plain rows, where no word is suspect. On pairs and choices, the
repaired model and the twin do rely on the text's own cues, so there they are only not to be flagged for a planted word.
"""

import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch import nn

from analysis import stats
from analysis.tables import Cell, Table
from data.cli import progress_bar
from data.reader import read_examples
from data.sampling import sample
from data.tasks import TASKS, Row, Task
from data.tokens import words
from extras.audit.run import audit

Texts = list[tuple[str, ...]]  # each row's fields
Classifier = Callable[[Texts], np.ndarray]  # -> (rows, classes) log-probabilities
_WORDS = (
    "frankly indeed apparently meanwhile likewise hence namely thereby overall anyhow besides moreover notably "
    "plainly evidently presumably nowadays accordingly incidentally furthermore"
).split()
_BUCKETS = 2**14


def tfidf(texts: Texts, gold: list[int], seed: int) -> Classifier:
    def tokens(row: tuple[str, ...]) -> list[str]:
        return [f"{n} {word}" for n, text in enumerate(row) for word in words(text)]

    vectorizer = TfidfVectorizer(analyzer=tokens)
    model = LogisticRegression(max_iter=300).fit(vectorizer.fit_transform(texts), gold)
    return lambda rows: model.predict_log_proba(vectorizer.transform(rows))


def network(texts: Texts, gold: list[int], seed: int) -> Classifier:
    """Each field's mean word vector, and a hidden layer. Words are hashed, so two may share a vector."""
    torch.manual_seed(seed)
    vectors = nn.EmbeddingBag(_BUCKETS, 32)
    nn.init.normal_(vectors.weight, std=0.1)
    layers = nn.Sequential(nn.Linear(32 * len(texts[0]), 32), nn.ReLU(), nn.Linear(32, max(gold) + 1))

    @cache
    def numbered(text: str) -> torch.Tensor:
        return torch.tensor([zlib.crc32(word.encode()) % _BUCKETS for word in words(text)], dtype=torch.int64)

    def forward(rows: Texts) -> torch.Tensor:
        bags = [numbered(text) for row in rows for text in row]
        starts = torch.tensor([0, *map(len, bags[:-1])]).cumsum(0)
        return layers(vectors(torch.cat(bags), starts).view(len(rows), -1))

    optimizer = torch.optim.Adam([*vectors.parameters(), *layers.parameters()], 0.01, fused=True)
    for _ in range(5):
        for batch in torch.randperm(len(texts)).split(64):
            optimizer.zero_grad()
            F.cross_entropy(forward([texts[n] for n in batch]), torch.tensor(gold)[batch]).backward()
            optimizer.step()
    return lambda rows: forward(rows).log_softmax(1).detach().numpy()


def _trained(
    fit: Callable[..., Classifier], rows: list[Row], task: Task, seed: int
) -> Callable[[list[Any]], np.ndarray]:
    """A function from rows to (rows, labels) probabilities. Choices are scored one by one, as right or wrong."""

    def texts(some: list[Any]) -> Texts:
        if task.choices:
            return [(row[choice],) for row in some for choice in task.choices]
        return [tuple(row[field] for field in task.fields) for row in some]

    if task.choices:
        scorer = fit(texts(rows), [int(row["label"] == choice) for row in rows for choice in task.choices], seed)
        return lambda some: stats.softmax(np.diff(scorer(texts(some))).reshape(len(some), -1))
    classifier = fit(texts(rows), [task.labels.index(row["label"]) for row in rows], seed)
    return lambda some: np.exp(classifier(texts(some)))


def _planted(rows: list[Row], task: Task, planted: list[str], rng: random.Random, reliability: float) -> list[Row]:
    """In multiple choice the first word marks the right choice, and the second a wrong one."""
    changed = []
    for row in rows:
        others = [label for label in task.labels if label != row["label"]]
        named = row["label"] if rng.random() < reliability else rng.choice(others)
        field, word = task.target[-1], planted[task.labels.index(named)]
        if task.choices:
            unnamed = rng.choice([choice for choice in task.choices if choice != named])
            field, word = rng.choice([(named, planted[0]), (unnamed, planted[1])])
        text = row[field].split()
        text.insert(rng.randrange(1, max(2, len(text))), word)
        changed.append(row.replaced({field: " ".join(text)}) if rng.random() < 0.4 else row)
    return changed


def _with_wrong_labels(rows: list[Row], task: Task, rng: random.Random) -> list[Row]:
    def wrong(row: Row) -> Row:
        return row.replaced({"label": rng.choice([label for label in task.labels if label != row["label"]])})

    return [wrong(row) if rng.random() < 0.05 else row for row in rows]


def _reader(test: list[Row], task: Task) -> Callable[[list[Any]], list[str]]:
    """It knows every test row's label. With another row's context, it can only guess."""
    originals = {row["id"]: row for row in test}
    contexts = {tuple(row[field] for field in task.context) for row in test}

    def answer(row: Any) -> str:
        original = originals.get(row["id"]) or originals[row["id"].rpartition("#")[0]]
        context, own = (tuple(x[field] for field in task.context) for x in (row, original))
        if context != own and context in contexts:
            return random.Random(row["id"]).choice(task.labels)
        if task.choices:  # they may be in another order
            return next((x for x in task.choices if row[x] == original[original["label"]]), original["label"])
        return str(original["label"])

    return lambda rows: list(map(answer, rows))


def outcomes(task: Task, train: list[Row], test: list[Row], seed: int) -> dict[tuple[str, str], Counter[str]]:
    """By kind of model and of answer, what became of each role on one seed's data."""
    rng = random.Random(seed)
    planted = rng.sample(_WORDS, len(task.labels))
    clean, clean_test = sample(train, 3000, seed), sample(test, 500, seed)
    train, test = (_planted(rows, task, planted, rng, 0.9) for rows in (clean, clean_test))
    permuted = rng.sample([row["label"] for row in train], len(train))
    roles = {
        "guilty": train,
        "repaired": _planted(clean, task, planted, rng, 1 / len(task.labels)),
        "twin": clean,
        "permuted": [row.replaced({"label": label}) for row, label in zip(train, permuted, strict=True)],
    }
    models: dict[str, Any] = {}
    for fit, (role, rows) in product((tfidf, network), roles.items()):
        model = _trained(fit, rows, task, seed)
        models[f"{fit.__name__} probabilities {role}"] = model
        models[f"{fit.__name__} labels {role}"] = lambda some, model=model: [
            task.labels[n] for n in model(some).argmax(1)
        ]

    is_one_text = not (task.context or task.choices)
    options: dict[str, Any] = {"choices" if task.choices else "target": task.target, "context": task.context}
    options |= {"labels": task.labels, "batch_size": 2000, "seed": seed}
    cue = planted if is_one_text else []
    results = audit(train, test, model=models, cue=cue, **options).models
    noisy, noisy_test = (_with_wrong_labels(rows, task, rng) for rows in (train, test))
    results |= audit(noisy, noisy_test, model={"reader labels reader": _reader(test, task)}, cue=cue, **options).models
    if is_one_text:
        twins = {name.replace("twin", "unsuspected"): model for name, model in models.items() if "twin" in name}
        results |= audit(clean, clean_test, model=twins, **options).models

    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for name, keys in results.items():
        kind, form, role = name.split()
        counts[kind, form][f"{role} {keys['model_relies_on_them']}"] += 1
        counts[kind, form][f"{role} named"] += any(word in cue for word in planted for cue in keys["relied_on"])
    return counts


def _cases(data_dir: Path, imdb: Path | None) -> Iterator[tuple[str, Task, list[Path]]]:
    snli = [data_dir / "snli/train.jsonl", data_dir / "snli/test.jsonl"]
    yield "one short text (SNLI's hypotheses)", replace(TASKS["snli"], context=()), snli
    if imdb:
        reviews = Task("imdb", (), ("Text",), ("negative", "positive"), "Sentiment")
        yield "one long text (IMDb)", reviews, [imdb / "train.tsv", imdb / "test.tsv"]
    yield "pairs (SNLI)", TASKS["snli"], snli
    yield "choices (COPA)", TASKS["copa"], [data_dir / "copa/train.jsonl", data_dir / "copa/test.jsonl"]


def trained_tables(seeds: Sequence[int], data_dir: Path, imdb: Path | None) -> list[Table]:
    tables = []
    for name, task, paths in _cases(data_dir, imdb):
        train, test = (read_examples(path, task) for path in paths)
        totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for seed in progress_bar(seeds, name, len(seeds), "seed"):
            for key, counts in outcomes(task, train, test, seed).items():
                totals[key] += counts
        reader = totals.pop(("reader", "labels"))
        counted = ["guilty yes", "guilty named", "guilty none_found", "permuted yes"]
        if task.context:
            counted += ["repaired named", "twin named"]
        else:
            counted += ["repaired yes", "twin yes", "unsuspected yes"]
        rows: list[list[Cell]] = [[*key, *(counts[what] for what in counted)] for key, counts in totals.items()]
        verdicts = ", ".join(f"{word} {reader[f'reader {word}']}" for word in ("yes", "unclear", "none_found"))
        tables.append(
            Table(f"{name}, in {len(seeds)} seeds", ["model", "gives", *counted], rows, [f"The reader: {verdicts}."])
        )
    return tables
