"""Do prompts rely on shortcuts? The headline experiment of Kavumba et al. 2022 (Figure 2a), in one file.

RoBERTa learns from 48 MNLI examples, by filling in "PREMISE? <mask>, HYPOTHESIS" with Yes, Maybe or No. Then it meets
HANS, where every hypothesis reuses its premise's words. That cue points to the right answer in only half of the pairs.

    python -m data.prepare mnli hans
    python minimal.py --steps 40

On HANS's entailed and non-entailed halves, expect about 75 and 52 before tuning, and 93 and 19 after (paper: 99 and 7).
"""

import json
import sys
from pathlib import Path

from data import cli

parser = cli.Parser(__doc__)  # an argparse parser, whose help shows the defaults
parser.add_argument("--model", default="FacebookAI/roberta-base", help="a masked LM")
parser.add_argument("--data-dir", type=Path, default="corpora", help="where MNLI and HANS are")
parser.add_argument("--steps", type=int, default=40, help="updates; LM-BFF takes 1000")
parser.add_argument("--eval-limit", type=int, default=300, help="HANS pairs, of 30000")
if __name__ == "__main__":
    args = parser.parse_args()  # before torch is imported, so that --help answers at once

import numpy as np
import torch
import torch.nn.functional as F

from model.packing import Input
from model.tokenizer import Tokenizer
from running.hub import locate_roberta
from running.weights import load_model

LABELS = ["entailment", "neutral", "contradiction"]
LABEL_WORDS = [" Yes", " Maybe", " No"]  # with their space: "Yes" is another token than " Yes"
SEED = 42
BATCH_SIZE = 8
LEARNING_RATE = 3e-5  # for teaching: three times LM-BFF's, so that 40 steps bring the loss near zero

Row = dict[str, str]


def read(path: Path) -> list[Row]:
    if not path.exists():
        raise cli.InputError(f"{path} is missing; run python -m data.prepare mnli hans, or set --data-dir")
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def fill_prompt(tokenizer: Tokenizer, row: Row) -> Input:
    """<s> A man sleeps ? <mask> , he is awake . </s>"""
    premise = row["premise"].rstrip(".!?,;:… ")
    hypothesis = row["hypothesis"][:1].lower() + row["hypothesis"][1:]
    before = (tokenizer.bos, *tokenizer.encode(premise), *tokenizer.encode_joined("?"))
    after = (*tokenizer.encode_joined(", " + hypothesis), tokenizer.eos)
    return Input(ids=(*before, tokenizer.mask, *after), read=(len(before),))  # only the mask's output is read


def label_logits(model: torch.nn.Module, tokenizer: Tokenizer, rows: list[Row]) -> torch.Tensor:
    """(rows, 3): how much the model wants each label word at the mask. A prompt needs no new weights."""
    inputs = [fill_prompt(tokenizer, row) for row in rows]
    word_ids = torch.tensor([tokenizer.encode(word)[0] for word in LABEL_WORDS])
    return model(inputs, word_ids)


def train(model: torch.nn.Module, tokenizer: Tokenizer, rows: list[Row], steps: int) -> None:
    model.train()  # dropout on
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0, fused=True)
    batches_per_epoch = max(1, len(rows) // BATCH_SIZE)
    for step in range(steps):
        epoch, batch_number = divmod(step, batches_per_epoch)
        order = np.random.RandomState([SEED, epoch]).permutation(len(rows))  # a new order in each epoch
        start = batch_number * BATCH_SIZE
        batch = [rows[n] for n in order[start : start + BATCH_SIZE]]

        gold = torch.tensor([LABELS.index(row["label"]) for row in batch])
        loss = F.cross_entropy(label_logits(model, tokenizer, batch), gold)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # so that no one batch throws the weights far
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)  # it falls to zero
        optimizer.step()
        optimizer.zero_grad()
        if (step + 1) % 10 == 0:
            print(f"step {step + 1} of {steps}: loss {loss.item():.3f}", file=sys.stderr)


@torch.no_grad()
def score_hans(model: torch.nn.Module, tokenizer: Tokenizer, rows: list[Row]) -> str:
    model.eval()  # dropout off
    answers = []
    for start in range(0, len(rows), 50):
        answers += label_logits(model, tokenizer, rows[start : start + 50]).argmax(1).tolist()
    # HANS has two labels: neutral and contradiction both count as non-entailment.
    says_entailed = np.array(answers) == LABELS.index("entailment")
    is_entailed = np.array([row["label"] == "entailment" for row in rows])
    right = says_entailed == is_entailed
    return f"entailed {100 * right[is_entailed].mean():5.1f}, non-entailed {100 * right[~is_entailed].mean():5.1f}"


def main() -> None:
    if args.steps < 0 or args.eval_limit < 30:
        sys.exit("error: --steps must be at least 0, and --eval-limit at least 30, for HANS's 30 kinds of pair")
    examples = read(args.data_dir / "mnli" / f"16-{SEED}" / "train.jsonl")  # 16 of each label
    hans = read(args.data_dir / "hans" / "test.jsonl")
    hans = hans[:: max(1, len(hans) // args.eval_limit)]  # evenly spaced, so that every kind of pair is there

    source = locate_roberta(args.model)
    tokenizer = Tokenizer(source.file("tokenizer.json"))
    model = load_model(source)
    torch.manual_seed(SEED)

    print("HANS before:", score_hans(model, tokenizer, hans), flush=True)
    train(model, tokenizer, examples, args.steps)
    print("HANS after: ", score_hans(model, tokenizer, hans))
    # Has it learnt the cue, or only to say Yes more often? To find out, look at eval_hans.py's AUC.


if __name__ == "__main__":
    cli.run(main)  # a mistake in the flags ends in one line, not a traceback
