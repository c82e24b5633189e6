"""RoBERTa (Liu et al. 2019): a post-LayerNorm transformer encoder, with its two heads.

Activations are (tokens, width): the real tokens of a whole batch, end to end, with no padding. Only attention
needs to know which tokens belong together, so only there are they spread into (sequences, heads, length, ...).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels import Dropout, Linear, dropout, embed, gelu
from model.packing import Batch, Input, pack, pad, unpad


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


def plain_attention(q: Tensor, k: Tensor, v: Tensor, visible: Tensor, p: float) -> tuple[Tensor, Tensor]:
    """What `F.scaled_dot_product_attention` computes, and the weights, which it keeps to itself."""
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])  # (sequences, heads, queries, keys)
    weights = scores.masked_fill(~visible, -math.inf).softmax(-1)
    return dropout(weights, p) @ v, weights


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.hidden_size
        self.heads = config.num_attention_heads
        self.attention_dropout = config.attention_probs_dropout_prob
        self.query, self.key, self.value = Linear(width, width), Linear(width, width), Linear(width, width)
        self.mix = Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.up, self.down = Linear(width, config.intermediate_size), Linear(config.intermediate_size, width)
        self.output_norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, x: Tensor, batch: Batch, last: bool, maps: list[Tensor] | None) -> Tensor:
        k = pad(self.key(x), batch.tokens, self.heads)  # (sequences, heads, length, width / heads)
        v = pad(self.value(x), batch.tokens, self.heads)
        queries = batch.tokens
        if last:  # no later layer looks at the other positions, so go on with those that the head reads
            x, queries = x.index_select(0, batch.read_rows), batch.read
        q = pad(self.query(x), queries, self.heads)
        p = self.attention_dropout if self.training else 0.0
        if maps is not None or (p and x.is_cpu):  # on a CPU, the fused kernel has no dropout
            attended, weights = plain_attention(q, k, v, batch.visible, p)
            if maps is not None:
                maps.append(weights)
        else:
            attended = F.scaled_dot_product_attention(q, k, v, batch.visible, p)
        x = self.attention_norm(x + self.dropout(self.mix(unpad(attended, queries))))  # (tokens, width)
        return self.output_norm(x + self.dropout(self.down(gelu(self.up(x)))))


class Encoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.hidden_size
        self.words = nn.Parameter(torch.empty(config.vocab_size, width))
        self.positions = nn.Parameter(torch.empty(config.max_position_embeddings, width))
        self.types = nn.Parameter(torch.empty(config.type_vocab_size, width))
        self.norm = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))

    def forward(self, inputs: Sequence[Input], maps: list[Tensor] | None = None) -> Tensor:
        """(positions read, width). Given a list as `maps`, use the plain attention and append each layer's weights."""
        batch = pack(inputs, self.words.device)
        x = embed(batch.ids, self.words) + self.types[0]
        x = x + F.embedding(batch.positions + 2, self.positions)  # RoBERTa counts from 2, after its padding id
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, batch, layer is self.layers[-1], maps)
        return x


class MaskedLM(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.encoder = config, Encoder(config)
        self.lm_dense = Linear(config.hidden_size, config.hidden_size)
        self.lm_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.lm_bias = nn.Parameter(torch.empty(config.vocab_size))

    def forward(self, inputs: Sequence[Input], words: Tensor | None = None) -> Tensor:
        """(positions read, words): the logits of the token ids in `words`, or of the whole vocabulary."""
        x = self.encoder(inputs)
        weight, bias = self.encoder.words, self.lm_bias  # the output vectors are the input embeddings
        vectors, biases = (weight, bias) if words is None else (embed(words, weight), bias[words])
        with torch.autocast(x.device.type, enabled=False):  # bf16 would round a logit near 20 to an eighth
            return F.linear(self.lm_norm(gelu(self.lm_dense(x.float()))), vectors, biases)


class Classifier(nn.Module):
    def __init__(self, config: Config, outputs: int) -> None:
        super().__init__()
        self.config, self.encoder = config, Encoder(config)
        self.head_dense = Linear(config.hidden_size, config.hidden_size)
        self.head_out = Linear(config.hidden_size, outputs)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(self, inputs: Sequence[Input]) -> Tensor:
        """(sequences, outputs), from each sequence's first token."""
        x = self.encoder(inputs)
        with torch.autocast(x.device.type, enabled=False):
            return self.head_out(self.dropout(torch.tanh(self.head_dense(self.dropout(x.float())))))


def random_weights(model: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """RoBERTa's initial values for the parameters whose names start with `prefix`."""
    return {
        name: torch.randn(p.shape) * 0.02 if p.ndim > 1 else torch.full(p.shape, float(name.endswith("norm.weight")))
        for name, p in model.named_parameters()
        if name.startswith(prefix)
    }
