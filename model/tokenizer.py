"""Text to token ids, through `tokenizers`. The ids are those that `transformers` gives for the same checkpoint.

There is one exception: a row's text never becomes <s>, </s>, <pad> or <mask>. Those four are renamed as the tokenizer
is loaded, to names that no text holds, and only a template is given the new names.
"""

import json
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import uuid4

import tokenizers

from data.cli import InputError
from data.files import read_json

_SUFFIX = uuid4().hex
_RENAMED = {token: token + _SUFFIX for token in ("<s>", "</s>", "<pad>", "<mask>")}


class Tokenizer:
    def __init__(self, path: Path) -> None:
        """`path` is a tokenizer.json. The tokenizer_config.json and config.json beside it are obeyed too."""
        self.path = path
        try:
            self.bpe = self._load()
        except InputError:
            raise
        except Exception as error:  # `tokenizers` has no exception type of its own
            raise InputError(f"{path} is not a tokenizer ({error}); fetch it again") from None
        self.bpe.no_padding()
        self.bpe.no_truncation()
        special: list[Any] = [self.bpe.token_to_id(self.special(token)) for token in ("<s>", "</s>", "<mask>")]
        if None in special:
            raise InputError(f"{path} lacks <s>, </s> or <mask>; use RoBERTa's tokenizer.json")
        self.bos, self.eos, self.mask = special
        self.unknown = self.bpe.token_to_id("<unk>")
        self.embeddings = _beside(path, "config.json").get("vocab_size", self.bpe.get_vocab_size())
        self.encode = lru_cache(1024)(self._encode)  # most premises come again at once

    def _load(self) -> tokenizers.Tokenizer:
        spec = read_json(self.path)
        for token in spec["added_tokens"]:
            token["content"] = _RENAMED.get(token["content"], token["content"])
        vocabulary = spec["model"]["vocab"]
        if isinstance(vocabulary, dict):  # RoBERTa's BPE
            spec["model"]["vocab"] = {_RENAMED.get(token, token): n for token, n in vocabulary.items()}
        else:  # XLM-RoBERTa's SentencePiece
            spec["model"]["vocab"] = [[_RENAMED.get(token, token), score] for token, score in vocabulary]
        spec["post_processor"] = None  # we add <s> and </s> ourselves
        bpe = tokenizers.Tokenizer.from_str(json.dumps(spec))

        options = _beside(self.path, "tokenizer_config.json")
        _refuse_unimplemented(options, {token["content"] for token in spec["added_tokens"]}, self.path)
        if "Roberta" in options.get("tokenizer_class", "Roberta"):  # those classes ignore the file's own setting
            steps = tokenizers.pre_tokenizers
            if isinstance(vocabulary, dict):
                bpe.pre_tokenizer = steps.ByteLevel(add_prefix_space=bool(options.get("add_prefix_space")))
            else:
                prefix = "always" if options.get("add_prefix_space", True) else "never"
                bpe.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), steps.Metaspace(prepend_scheme=prefix)])
        return bpe

    def special(self, text: str) -> str:
        """A template's `text`, in which <s>, </s> and <mask> are to become the special tokens."""
        for old, new in _RENAMED.items():
            text = text.replace(old, new)
        return text

    def _encoding(self, text: str) -> tokenizers.Encoding:
        encoding = self.bpe.encode(text, add_special_tokens=False)
        highest = max(encoding.ids, default=0)
        if highest >= self.embeddings:
            cause = f"{self.path} has the token {self.decode([highest])!r}, which the model has no embedding for"
            raise InputError(f"{cause}; call resize_token_embeddings before you save the model")
        return encoding

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self._encoding(text).ids)

    def encode_pieces(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Tokenize the texts as one, and give each its tokens. A token across two goes to the one where it ends."""
        whole = "".join(texts)
        ends = list(accumulate(map(len, texts)))
        pieces: list[list[int]] = [[] for _ in texts]
        encoding = self._encoding(whole)
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            last_character = start + max(0, len(whole[start:end].rstrip()) - 1)
            pieces[bisect_right(ends, last_character)].append(token)
        return list(map(tuple, pieces))

    def encode_joined(self, text: str) -> tuple[int, ...]:
        """`text` as it is tokenized right after other text, where no space must be added before it."""
        adds_space = self.encode("a") == self.encode(" a")  # XLM-RoBERTa's does, and RoBERTa's does not
        if adds_space and not text.startswith(" "):
            for lead in ("0", "a", "\ue000"):  # let another character take the space, if it stays a token apart
                first = self.encode(lead)
                both = self.encode(lead + text)
                if both[: len(first)] == first:
                    return both[len(first) :]
        return self.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self.bpe.decode(list(ids), skip_special_tokens=False).replace(_SUFFIX, "")


def _beside(path: Path, name: str) -> dict[str, Any]:
    return read_json(path.with_name(name)) if path.with_name(name).exists() else {}


def _refuse_unimplemented(options: dict[str, Any], added: set[str], path: Path) -> None:
    faults = []
    name = options.get("tokenizer_class", "Roberta")
    if not name.startswith(("Roberta", "XLMRoberta", "PreTrainedTokenizerFast", "TokenizersBackend")):
        faults.append(f"tokenizer_class {name}")
    if options.get("split_special_tokens"):
        faults.append("split_special_tokens")
    named = [*options.get("added_tokens_decoder", {}).values()]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        tokens = options.get(key) or []
        named += tokens.values() if isinstance(tokens, dict) else tokens
    for token in named:
        text = token["content"] if isinstance(token, dict) else token
        if _RENAMED.get(text, text) not in added:
            faults.append(f"the added token {text!r}, which tokenizer.json lacks")
    if faults:
        remedy = "save it again as a RobertaTokenizer with save_pretrained, or use python extras/any_model.py"
        raise InputError(f"{path.with_name('tokenizer_config.json')} has {faults[0]}; {remedy}")


def truncate(parts: list[tuple[int, ...]], cuttable: Sequence[int], room: int) -> bool:
    """Take tokens off the end of the longest cuttable part until all fit in `room`. Say whether any were taken."""
    excess = sum(map(len, parts)) - room
    if excess <= 0:
        return False
    lengths = {}
    for n in cuttable:
        lengths[n] = min(len(parts[n]), room)  # in one stroke, so that a huge field costs no long loop
        excess -= len(parts[n]) - lengths[n]
    for _ in range(min(excess, sum(lengths.values()))):
        longest = max(lengths, key=lambda n: lengths[n])
        lengths[longest] -= 1
    for n, length in lengths.items():
        parts[n] = parts[n][:length]
    return True
