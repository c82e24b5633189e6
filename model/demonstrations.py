"""Demonstrations (LM-BFF: Gao, Fisch and Chen 2021): after each input comes one solved example of each label.

<s> input, with its mask </s> an example, with " Yes" </s> one with " Maybe" </s> one with " No" </s>
"""

from dataclasses import replace

from data.cli import InputError
from data.sampling import stable_hash, view
from data.tasks import Row, Task
from model.losses import Example, Method
from model.packing import Input
from model.prompt import tokenized
from model.templates import parse_template
from model.tokenizer import Tokenizer, truncate


def with_demonstrations(method: Method, tokenizer: Tokenizer, task: Task, solved: list[Row]) -> Method:
    """`method` is from `make_prompt`. The seed and a row's id decide which of the `solved` rows go with it."""
    settings = method.settings
    pieces = parse_template(settings["template"])
    pools = {label: [row for row in solved if row["label"] == label] for label in task.labels}

    def draw(row: Row, label: str) -> Row:
        """A row is known by its text, since two files may give it different ids."""
        pool = pools[label]
        first = stable_hash(settings["seed"], row["id"], label)
        for n in range(first, first + len(pool)):
            other = pool[n % len(pool)]
            if any(other[field] != row[field] for field in task.fields):
                return view(other, task, settings["input"], settings["seed"])
        raise InputError(f"--demonstrations has no row with the label {label!r} to go with {row.where}; add one")

    def encode(row: Row) -> Example:
        example = method.encode(row)
        parts: list[tuple[int, ...]] = []
        cuttable: list[int] = []
        for label, word in zip(task.labels, example.answers, strict=True):
            its_parts, its_cuttable, mask_at = tokenized(tokenizer, pieces, draw(row, label), task)
            its_parts[0] = ()  # only the input opens with <s>
            its_parts[mask_at] = word
            cuttable += [len(parts) + n for n in its_cuttable]
            parts += its_parts
        # They get the room that the input leaves. If even their templates don't fit there, they are left out.
        room = settings["max_length"] - max(len(x.ids) for x in example.inputs)
        cut = truncate(parts, cuttable, room)
        ids = sum(parts, ()) if sum(map(len, parts)) <= room else ()
        inputs = tuple(Input(x.ids + ids, x.read) for x in example.inputs)
        return replace(example, inputs=inputs, cut=cut or example.cut)

    return replace(method, encode=encode)
