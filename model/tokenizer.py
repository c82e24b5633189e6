"""RoBERTa's byte-level BPE, through `tokenizers`. Special tokens are added by id, never parsed out of text."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import tokenizers

from data.cli import InputError


class Tokenizer:
    def __init__(self, path: Path) -> None:
        try:
            self.bpe = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # `tokenizers` has no exception type of its own
            raise InputError(f"{path} is not a tokenizer ({error}); fetch it again") from None
        self.bpe.no_padding()
        self.bpe.no_truncation()
        self.bpe.encode_special_tokens = True  # "<mask>" in a user's sentence is ordinary text
        special = [n for n in map(self.bpe.token_to_id, ("<s>", "</s>", "<mask>")) if n is not None]
        if len(special) < 3:
            raise InputError(f"{path} lacks <s>, </s> or <mask>; use RoBERTa's tokenizer.json")
        self.bos, self.eos, self.mask = special
        self.encode = lru_cache(1024)(self._encode)  # a template's own text, and most premises, come again at once

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.bpe.encode(text, add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return self.bpe.decode(list(ids), skip_special_tokens=False)


def truncate(parts: list[tuple[int, ...]], cuttable: Sequence[int], room: int) -> bool:
    """Take tokens off the end of the longest cuttable part until all fit in `room`. Say whether any were taken."""
    excess = sum(map(len, parts)) - room
    if excess <= 0:
        return False
    lengths = {n: min(len(parts[n]), room) for n in cuttable}
    excess -= sum(len(parts[n]) - length for n, length in lengths.items())
    for _ in range(min(excess, sum(lengths.values()))):
        lengths[max(lengths, key=lengths.__getitem__)] -= 1
    for n, length in lengths.items():
        parts[n] = parts[n][:length]
    return True
