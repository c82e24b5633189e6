"""Write prediction files for any Hugging Face model, for scorecard.py. It needs `transformers`.
A classifier's labels are matched by name. A masked, causal or sequence-to-sequence language model is given a prompt,
and a label's score is the log-probability of its word's first token. This file is an example to read and change.

    python extras/any_model.py --model google/flan-t5-base --eval-limit 900 --out runs/flan-t5
    python scorecard.py flan-t5=runs/flan-t5

In Python, as_function(NAME) gives a model for audit(model=...).
"""

import sys
from pathlib import Path

if not __package__:  # run as a script, Python would look for our packages in extras/
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from analysis.stats import softmax
from analysis.tables import metrics_table, show
from data import cli
from data.cli import InputError, progress_bar
from data.labels import is_numbered
from data.predictions import predict_rows
from data.reader import read_examples
from data.tasks import Row, Task
from extras.any_model_files import dev_file, revision_of, rows_to_predict, save_predictions
from model.templates import NLI_TEMPLATES, NLI_VERBALIZER, parse_template, styled, template_fields

# For a model that continues a text, {mask} comes last. A chat model gets what precedes it as the user's message.
QUESTION = (
    "Given the premise, is the hypothesis true? Answer Yes, Maybe or No.\n"
    "Premise: {premise}\nHypothesis: {hypothesis}\nAnswer: {mask}"
)
DEV = Path("corpora/mnli/16-42/dev.jsonl")


class AnyModel:
    def __init__(
        self, name: str, template: str | None, verbalizer: Mapping[str, str] | None, device: str = "auto"
    ) -> None:
        """This reads the model's config and tokenizer. Its weights load when they are first needed."""
        if Path(name).parent.is_dir() and "/" in name and not Path(name).is_dir():  # a path, and no name on the hub
            raise InputError(f"--model {name}: no such folder; give a checkpoint folder or a hub name")
        try:
            import transformers

            self.config = transformers.AutoConfig.from_pretrained(name)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        except ImportError as error:
            raise InputError(f"{error}; pip install it, as in: pip install transformers") from None
        except (OSError, ValueError) as error:
            raise InputError(f"--model {name}: {str(error).splitlines()[0]}; check the name or the folder") from None
        self.name, self.device = name, device
        architecture = (self.config.architectures or [""])[0]
        self.kind = "Seq2SeqLM" if self.config.is_encoder_decoder else "CausalLM"
        for kind in ("SequenceClassification", "MaskedLM"):
            self.kind = kind if architecture.endswith(kind) else self.kind
        if not architecture.endswith((self.kind, "LMHeadModel", "ConditionalGeneration")):
            raise InputError(
                f"{name} is a {architecture or 'bare model'}; give a sequence classifier or a language model"
            )
        self.is_classifier = self.kind == "SequenceClassification"
        self.is_chat = self.kind == "CausalLM" and bool(self.tokenizer.chat_template)
        self.template = template or (NLI_TEMPLATES["plain"] if self.kind == "MaskedLM" else QUESTION)
        self.pieces = parse_template(self.template)
        self.verbalizer = verbalizer or NLI_VERBALIZER
        self.labels = tuple(self.verbalizer)
        self.offsets = np.zeros(1)  # what calibration subtracts from the scores
        if self.is_classifier:
            names = [name.lower() for _, name in sorted(self.config.id2label.items())]
            self.labels = tuple("non-entailment" if name == "not_entailment" else name for name in names)
            if any(map(is_numbered, self.labels)):
                raise InputError(f"{name} doesn't name its labels; name them under id2label in a copy's config.json")
        else:
            if self.kind != "MaskedLM" and self.pieces[-1].field != "mask":
                raise InputError(f"{name} continues a text, so --template must end with {{mask}}")
            self.word_ids = [self.first_token(word) for word in self.verbalizer.values()]
            if len({*self.word_ids} - {self.tokenizer.unk_token_id}) < max(2, len(self.word_ids)):
                raise InputError(
                    f"--verbalizer needs two or more words whose first tokens differ for {name}; use others"
                )

    def first_token(self, word: str) -> int:
        """An answer of its own begins with no space. In running text, the word takes the space before the mask."""
        space = next(piece.text for piece in self.pieces if piece.field == "mask")
        lead = "a " if space and not (self.is_chat or self.kind == "Seq2SeqLM") else ""
        without, with_word = self.tokenizer([lead.strip(), lead + word], add_special_tokens=False).input_ids
        return next(iter(with_word[len(without) :]), self.tokenizer.unk_token_id)

    def encode(self, row: Row) -> dict[str, list[int]]:
        texts = {field: row[field] for field in template_fields(self.pieces)}
        for token in self.tokenizer.special_tokens_map.values():  # a row's "<mask>" or "</s>" must stay text
            texts = {field: text.replace(token, f"{token[0]} {token[1:]}") for field, text in texts.items()}
        longest = min(self.tokenizer.model_max_length, getattr(self.config, "max_position_embeddings", 10**6))
        if self.is_classifier:  # the template's last field is the second text of the pair
            *first, last = texts.values()
            pair = [" ".join(first), last] if first else [last]
            return dict(self.tokenizer(*pair, truncation=True, max_length=longest))
        texts["mask"] = self.tokenizer.mask_token if self.kind == "MaskedLM" else ""
        prompt = "".join(
            piece.text + styled(texts.get(piece.field or "", ""), piece.styles) for piece in self.pieces
        ).rstrip(" ")
        if self.is_chat:
            prompt = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True
            )
        ids = self.tokenizer(prompt, add_special_tokens=not self.is_chat).input_ids
        if self.kind == "CausalLM" and not self.is_chat and ids[-1] == self.tokenizer.eos_token_id:
            ids.pop()  # the text is to be continued
        if len(ids) > longest:
            raise InputError(
                f"{row.where}: the prompt has {len(ids)} tokens, and {self.name} reads {longest}; shorten it"
            )
        return {"input_ids": ids}

    @cached_property
    def model(self) -> Any:
        import transformers

        from model.device import DTYPES, choose_device

        device = choose_device(self.device)
        dtype = DTYPES["bf16" if device.precision == "bf16" else "fp32"]  # many models overflow in fp16
        return (
            getattr(transformers, f"AutoModelFor{self.kind}")
            .from_pretrained(self.name, dtype=dtype)
            .to(device.torch_device)
            .eval()
        )

    def scores(self, rows: list[Row]) -> np.ndarray:
        """(rows, labels). A batch has rows of one length, so it needs no padding."""
        import torch

        encoded = list(map(self.encode, rows))
        scores = np.zeros((len(rows), len(self.labels)))
        lengths = np.array([len(x["input_ids"]) for x in encoded])
        with torch.no_grad(), progress_bar(None, self.name, len(rows), "row") as bar:
            shared, cache = self.shared_start([x["input_ids"] for x in encoded])
            for length in np.unique(lengths):
                same = np.flatnonzero(lengths == length)
                for batch in np.array_split(same, -(-len(same) // max(1, 1024 // (length - shared)))):
                    inputs = {
                        key: torch.tensor([encoded[n][key][shared:] for n in batch], device=self.model.device)
                        for key in encoded[0]
                    }
                    scores[batch] = self.logits(inputs, copy.deepcopy(cache)).float().cpu().numpy()
                    bar.update(len(batch))
        return scores - self.offsets

    def shared_start(self, prompts: list[list[int]]) -> tuple[int, Any]:
        """A causal model reads the prompts' common start only once. Returns its length, and the model's cache."""
        start = os.path.commonprefix([ids[:-1] for ids in prompts])  # type: ignore[type-var]
        if self.kind != "CausalLM" or not start:
            return 0, None
        import torch

        cache = self.model(torch.tensor([start], device=self.model.device), use_cache=True).get("cache")
        is_plain = all(type(layer).__name__ == "DynamicLayer" for layer in getattr(cache, "layers", [None]))
        return (len(start), cache) if is_plain else (0, None)

    def logits(self, inputs: dict[str, Any], cache: Any) -> Any:
        ids = inputs["input_ids"]
        if self.is_classifier:
            return self.model(**inputs).logits
        if self.kind == "MaskedLM":
            logits = self.model(ids).logits[ids == self.tokenizer.mask_token_id]
        elif self.kind == "Seq2SeqLM":
            start = ids.new_full((len(ids), 1), self.model.generation_config.decoder_start_token_id)
            logits = self.model(ids, decoder_input_ids=start).logits[:, 0]
        elif cache is None:
            logits = self.model(ids).logits[:, -1]
        else:
            cache.batch_repeat_interleave(len(ids))
            logits = self.model(ids, cache=cache, logits_to_keep=1).logits[:, -1]
        return logits.float().log_softmax(-1)[:, self.word_ids]

    def read(self, path: Path, labelled: bool = False) -> list[Row]:
        return read_examples(path, Task("custom", (), template_fields(self.pieces)), labelled=labelled)

    def calibrate(self, dev: list[Row]) -> None:
        """A model may say "No" to everything. So subtract each word's mean log-probability on the development rows."""
        self.offsets = self.offsets + self.scores(dev).mean(0)


def as_function(
    name: str, template: str | None = None, verbalizer: Mapping[str, str] | None = None, dev: str | Path | None = DEV
) -> Callable[[Sequence[Mapping[str, Any]]], list[dict[str, float]]]:
    """For audit(model=...). A language model is calibrated on the file `dev`, unless that is None."""
    model = AnyModel(name, template, verbalizer)
    if dev and not model.is_classifier:
        model.calibrate(model.read(Path(dev)))

    def probabilities(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, float]]:
        if lacking := set(template_fields(model.pieces)) - rows[0].keys():
            raise InputError(f"the rows have no field {min(lacking)!r}; give a template with your own fields")
        return [dict(zip(model.labels, x.tolist(), strict=True)) for x in softmax(model.scores(list(map(Row, rows))))]

    return probabilities


def main() -> None:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--model", required=True, help="a hub name or a checkpoint folder")
    add("--out", required=True, help="finished files of the same settings are kept", **cli.DIR)
    add("--data", help="your own test files (default: SNLI, its edits, and HANS in order and shuffled)", **cli.FILES)
    add("--template", help="a format string with {mask}; for a classifier, it only names the fields")
    add("--verbalizer", type=cli.label_pairs, metavar="LABEL=WORD,...", help="(default: Yes, Maybe, No for NLI)")
    add("--dev", help="examples to calibrate on, as many of each label (default: 48 of MNLI)", **cli.FILE)
    add("--no-calibration", action="store_true", help="use the label words' log-probabilities as they are")
    cli.add_flags(parser, "--data-dir --eval-limit --device")
    args = parser.parse_args()

    model = AnyModel(args.model, args.template, args.verbalizer, args.device)
    dev_rows = [] if args.no_calibration or model.is_classifier else model.read(dev_file(args, model.labels))
    sets = rows_to_predict(args, model.read, template_fields(model.pieces), model.labels)
    for row in chain(dev_rows, *sets.values()):  # a row that is too long is found before the weights load
        model.encode(row)

    def predict(rows: list[Row]) -> list[Row]:
        if dev_rows and not model.offsets.any():
            model.calibrate(dev_rows)
        return predict_rows(model.scores, rows, model.labels)

    prompt = {} if model.is_classifier else {"template": model.template, "verbalizer": model.verbalizer}
    settings = {"model": args.model, "revision": revision_of(args.model), "kind": model.kind, **prompt}
    metrics = save_predictions(args.out, settings, dev_rows, sets, predict, lambda: model.offsets.tolist())
    show([metrics_table(str(args.out), metrics)])


if __name__ == "__main__":
    cli.run(main)
