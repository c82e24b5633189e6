"""Tokenizing as runs before version 0.5 were trained: each piece of a template apart, and every added token as text."""

from collections.abc import Sequence

import tokenizers

from model.tokenizer import Tokenizer


class OldTokenizer(Tokenizer):
    def _load(self) -> tokenizers.Tokenizer:
        bpe = tokenizers.Tokenizer.from_file(str(self.path))
        bpe.encode_special_tokens = True
        return bpe

    def special(self, text: str) -> str:
        return text

    def encode_pieces(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        return [self.encode_joined(text) if any(texts[:n]) else self.encode(text) for n, text in enumerate(texts)]
