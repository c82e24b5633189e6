"""The audit on trained models and real text, with words planted so that the truth is known.

Each seed draws a word for each label, and puts one at a random place in 40% of the rows. It names the label nine times
in ten. Three models of each kind are then audited on those rows:

    guilty   trained on them
    twin     trained on the same rows without the planted words. It may well rely on the text's own cues.
    blind    trained on them with the labels permuted, so that every word moves it, and none toward its label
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
from auditing.run import audit
from data.cli import progress_bar
from data.reader import read_examples
from data.sampling import sample
from data.tasks import TASKS, Row, Task
from data.tokens import words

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
    """Each field's mean word vector, and a hidden layer. A word that it never saw has a random vector."""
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


def _planted(rows: list[Row], task: Task, planted: list[str], rng: random.Random) -> list[Row]:
    """In multiple choice the first word marks the right choice, and the second a wrong one."""
    changed = []
    for row in rows:
        others = [label for label in task.labels if label != row["label"]]
        named = row["label"] if rng.random() < 0.9 else rng.choice(others)
        field, word = task.target[-1], planted[task.labels.index(named)]
        if task.choices:
            unnamed = rng.choice([choice for choice in task.choices if choice != named])
            field, word = rng.choice([(named, planted[0]), (unnamed, planted[1])])
        text = row[field].split()
        text.insert(rng.randrange(1, max(2, len(text))), word)
        changed.append(row.replaced({field: " ".join(text)}) if rng.random() < 0.4 else row)
    return changed


def outcomes(task: Task, train: list[Row], test: list[Row], seed: int) -> dict[tuple[str, str], Counter[str]]:
    """By kind of model and of answer, what became of the three models on one seed's data."""
    rng = random.Random(seed)
    planted = rng.sample(_WORDS, len(task.labels))
    clean = sample(train, 3000, seed)
    train, test = _planted(clean, task, planted, rng), _planted(sample(test, 500, seed), task, planted, rng)
    permuted = rng.sample([row["label"] for row in train], len(train))
    shuffled = [row.replaced({"label": label}) for row, label in zip(train, permuted, strict=True)]
    models: dict[str, Any] = {}
    for fit, (role, rows) in product((tfidf, network), {"guilty": train, "twin": clean, "blind": shuffled}.items()):
        model = _trained(fit, rows, task, seed)
        models[f"{fit.__name__} probabilities {role}"] = model
        models[f"{fit.__name__} labels {role}"] = lambda some, model=model: [
            task.labels[n] for n in model(some).argmax(1)
        ]
    fields: dict[str, Any] = {"choices" if task.choices else "target": task.target}
    found = audit(train, test, task.context, **fields, model=models, labels=task.labels, batch_size=2000, seed=seed)

    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for name, keys in found.models.items():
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


def trained_table(seeds: Sequence[int], data_dir: Path, imdb: Path | None) -> Table:
    counted = ["guilty yes", "guilty named", "guilty none_found", "twin named", "blind yes"]
    rows: list[list[Cell]] = []
    for name, task, paths in _cases(data_dir, imdb):
        train, test = (read_examples(path, task) for path in paths)
        totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for seed in progress_bar(seeds, name, len(seeds), "seed"):
            for key, counts in outcomes(task, train, test, seed).items():
                totals[key] += counts
        rows += [[name, *key, *(counts[what] for what in counted)] for key, counts in totals.items()]
    columns = ["guilty: yes", "a planted word named", "none_found", "twin: a planted word named", "blind: yes"]
    return Table(f"Trained models, in {len(seeds)} seeds", ["data", "model", "gives", *columns], rows)
