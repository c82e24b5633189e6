"""Noticing that a model's numbered classes are probably in another order than the gold labels'."""

from collections import Counter
from collections.abc import Mapping, Sequence

from data.cli import note
from data.labels import is_numbered, is_right


def better_map(given: Sequence[str], read_as: Sequence[str], gold: Sequence[str]) -> str:
    """If a model's answers, `given`, would score far higher under other names than those `read_as`: says which."""
    names = sorted({*gold, *read_as} - {""})
    right: Counter[tuple[str, str]] = Counter()  # the rows that would be right, if this answer had that name
    for (answer, label), count in Counter(zip(given, gold, strict=True)).items():
        for name in names if label == "non-entailment" else [label]:
            right[answer, name] += count * is_right(name, label)
    name_of: dict[str, str] = {}
    for (answer, name), _ in sorted(right.items(), key=lambda item: (-item[1], item[0])):
        if answer not in name_of and name not in name_of.values():
            name_of[answer] = name
    now = 100 * sum(map(is_right, read_as, gold)) / len(gold)
    best = 100 * sum(right[pair] for pair in name_of.items()) / len(gold)
    if best < now + 20 or not 2 <= len(set(given)) <= min(len(names) + 1, len(gold) / 2):
        return ""
    flag = "--prediction-map " + ",".join(f"{answer}={name_of[answer]}" for answer in sorted(name_of))
    return f"scores {now:.1f}, but {best:.1f} with its classes in another order: {flag}"


def note_better_numbering(given: Sequence[str], lines: Sequence[Mapping[str, str]], model: str) -> None:
    """Class numbers mean nothing by themselves, so warn if another order fits far better. `given` is before any map."""
    if given and all(map(is_numbered, set(given))):
        better = better_map(given, [line["prediction"] for line in lines], [line["label"] for line in lines])
        if better:
            note(f"warning: {model} {better}")
