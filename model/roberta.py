"""RoBERTa (Liu et al. 2019): a post-LayerNorm transformer encoder, with its two heads.

Activations are (tokens, width): the real tokens of a whole batch, end to end, with no padding. Only attention
needs to know which tokens belong together, so only there are they spread into (sequences, heads, length, ...).
`Linear`, `Dropout`, `gelu` and `embed` compute what PyTorch's own do; model/kernels.py only makes them faster.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels import Dropout, Linear, dropout, embed, fused_attention, gelu
from model.packing import Batch, Input, pack, pad, still_needed, unpad


@dataclass(frozen=True)
class Config:
    """The names are those of a checkpoint's config.json, and the defaults are roberta-base."""

    vocab_size: int = 50265
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 514
    type_vocab_size: int = 1
    layer_norm_eps: float = 1e-5
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    classifier_dropout: float | None = None  # by default that of the hidden layers
    pad_token_id: int = 1
    bos_token_id: int = 0
    eos_token_id: int = 2
    model_type: str = "roberta"  # or xlm-roberta, which has the same layers


def plain_attention(q: Tensor, k: Tensor, v: Tensor, visible: Tensor, p: float) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention (Vaswani et al. 2017), and its weights. `p` is their dropout."""
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])  # (sequences, heads, queries, keys)
    weights = scores.masked_fill(~visible, -math.inf).softmax(-1)  # padding gets no weight
    return dropout(weights, p) @ v, weights


class Layer(nn.Module):
    """Self-attention, then a feed-forward block. Each is added to its own input, and the sum is normalized."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.hidden_size
        self.heads = config.num_attention_heads
        self.attention_dropout = config.attention_probs_dropout_prob
        self.query = Linear(width, width)
        self.key = Linear(width, width)
        self.value = Linear(width, width)
        self.mix = Linear(width, width)  # joins what the heads found
        self.attention_norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.up = Linear(width, config.intermediate_size)
        self.down = Linear(config.intermediate_size, width)
        self.output_norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, x: Tensor, batch: Batch, last: bool, maps: list[Tensor] | None) -> Tensor:
        # Self-attention: each token takes a weighted mean of the values in its own sequence.
        k = pad(self.key(x), batch.tokens, self.heads)  # (sequences, heads, length, width / heads)
        v = pad(self.value(x), batch.tokens, self.heads)
        x, grid = still_needed(x, batch, last)
        q = pad(self.query(x), grid, self.heads)
        attended = unpad(self.attend(q, k, v, batch.visible, maps), grid)  # (tokens, width)
        x = self.attention_norm(x + self.dropout(self.mix(attended)))

        # Feed-forward: each token on its own.
        hidden = gelu(self.up(x))  # (tokens, 4 * width)
        return self.output_norm(x + self.dropout(self.down(hidden)))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, visible: Tensor, maps: list[Tensor] | None) -> Tensor:
        """`plain_attention`, or PyTorch's fused kernel for it wherever that will do."""
        p = self.attention_dropout if self.training else 0.0
        if maps is None and not (p and q.is_cpu):  # the kernel gives no weights, and on a CPU has no dropout
            return fused_attention(q, k, v, visible, p)
        attended, weights = plain_attention(q, k, v, visible, p)
        if maps is not None:
            maps.append(weights)
        return attended


class Encoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.hidden_size
        self.first_position = config.pad_token_id + 1  # RoBERTa counts positions from after its padding id
        self.words = nn.Parameter(torch.empty(config.vocab_size, width))
        self.positions = nn.Parameter(torch.empty(config.max_position_embeddings, width))
        self.types = nn.Parameter(torch.empty(config.type_vocab_size, width))
        self.norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))

    def forward(self, inputs: Sequence[Input], maps: list[Tensor] | None = None) -> Tensor:
        """(positions read, width). Given a list as `maps`, use the plain attention and append each layer's weights."""
        batch = pack(inputs, self.words.device)
        x = embed(batch.ids, self.words) + self.types[0]  # (tokens, width); RoBERTa has one token type
        x = x + F.embedding(batch.positions + self.first_position, self.positions)
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, batch, last=layer is self.layers[-1], maps=maps)
        return x


class MaskedLM(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.lm_dense = Linear(config.hidden_size, config.hidden_size)
        self.lm_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.lm_bias = nn.Parameter(torch.empty(config.vocab_size))

    def forward(self, inputs: Sequence[Input], words: Tensor | None = None) -> Tensor:
        """(positions read, words): the logits of the token ids in `words`, or of the whole vocabulary."""
        x = self.encoder(inputs)  # (positions read, width)
        vectors: Tensor = self.encoder.words  # a word's output vector is its input embedding
        biases: Tensor = self.lm_bias
        if words is not None:
            vectors = embed(words, vectors)
            biases = biases[words]
        with torch.autocast(x.device.type, enabled=False):  # bf16 would round a logit near 20 to an eighth
            x = self.lm_norm(gelu(self.lm_dense(x.float())))
            return F.linear(x, vectors, biases)


class Classifier(nn.Module):
    def __init__(self, config: Config, outputs: int) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.head_dense = Linear(config.hidden_size, config.hidden_size)
        self.head_out = Linear(config.hidden_size, outputs)
        rate = config.classifier_dropout
        self.dropout = Dropout(config.hidden_dropout_prob if rate is None else rate)

    def forward(self, inputs: Sequence[Input]) -> Tensor:
        """(sequences, outputs), from each sequence's first token, which is what an `Input` reads by default."""
        x = self.encoder(inputs)
        with torch.autocast(x.device.type, enabled=False):
            x = torch.tanh(self.head_dense(self.dropout(x.float())))
            return self.head_out(self.dropout(x))


def random_weights(model: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """RoBERTa's initial values for the parameters whose names start with `prefix`."""
    weights = {}
    for name, p in model.named_parameters():
        if not name.startswith(prefix):
            continue
        if p.ndim > 1:
            weights[name] = torch.randn(p.shape) * 0.02
        elif name.endswith("norm.weight"):
            weights[name] = torch.ones(p.shape)
        else:
            weights[name] = torch.zeros(p.shape)  # a bias
    return weights
