"""FT-Transformer (Gorishniy et al. 2021), from its authors' package."""

from collections.abc import Mapping
from typing import Any

import rtdl_revisiting_models as rtdl
import torch
from torch import Tensor, nn

from labconsole.learners.base import Context
from labconsole.learners.deep.chunked import ChunkedLearner, SizedNetwork
from labconsole.learners.deep.columns import ColumnSplitter
from labconsole.learners.deep.layers import use_fast_dropout

# Attention grows with the square of the tokens, so beyond these many the package's Linformer
# projects the keys and values down.
_MOST_TOKENS, _PROJECTED_TOKENS = 1024, 256


class FeatureTokenNetwork(SizedNetwork):
    def __init__(self, context: Context, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.columns = ColumnSplitter(context)
        heads, tokens = settings["heads"], self.columns.count + 1
        self.heads = heads
        width = heads * settings["head_width"]
        hidden = width * 4 // 3
        keys, linformer = tokens, {}
        if tokens > _MOST_TOKENS:
            keys = _PROJECTED_TOKENS
            linformer = {
                "linformer_kv_compression_ratio": keys / tokens,
                "linformer_kv_compression_sharing": "headwise",
            }
        self.numbers_per_row = tokens * max(heads * keys, 2 * hidden)
        self.transformer = rtdl.FTTransformer(
            n_cont_features=self.columns.numbers,
            cat_cardinalities=self.columns.levels,
            d_out=context.task.outputs,
            n_blocks=settings["blocks"],
            d_block=width,
            attention_n_heads=heads,
            attention_dropout=settings["attention_dropout"],
            ffn_d_hidden=hidden,
            ffn_d_hidden_multiplier=None,
            ffn_dropout=settings["dropout"],
            residual_dropout=0.0,
            **linformer,
        )
        use_fast_dropout(self.transformer)

    def tokens(self, numbers: Tensor, codes: Tensor) -> Tensor:
        parts = [self.transformer.cls_embedding(numbers.shape[:1])]
        if self.columns.numbers:
            parts.append(self.transformer.cont_embeddings(numbers))
        if self.columns.levels:
            parts.append(self.transformer.cat_embeddings(codes))
        return torch.cat(parts, dim=1)

    def forward(self, x: Tensor) -> Tensor:
        """Run the package's layers, without the work that cannot change the answer."""
        numbers, codes = self.columns(x)
        x, blocks = self.tokens(numbers, codes), self.transformer.backbone.blocks
        for block in blocks:
            attention, first, last = block["attention"], block is blocks[0], block is blocks[-1]
            tokens = x if first else block["attention_normalization"](x)
            if last:  # Only the [CLS] token is read afterwards.
                x = x[:, :1]
            if attention.key_compression is not None:
                x = x + attention(tokens[:, : x.shape[1]], tokens)
            elif last:
                x = x + _attend_from_first(attention, tokens, self.heads)
            else:
                layers = attention.W_q, attention.W_k, attention.W_v
                projected = (
                    self._project_inputs(layer, numbers, tokens) if first else layer(tokens)
                    for layer in layers
                )
                x = x + _attend(attention, *(_by_head(part, self.heads) for part in projected))
            x = x + block["ffn"](block["ffn_normalization"](x))
        return self.transformer.backbone.output(x[:, 0])

    def _project_inputs(self, layer: nn.Linear, numbers: Tensor, tokens: Tensor) -> Tensor:
        """Return `layer(tokens)` in the first block, where a number's token is linear in it."""
        embedding, count = self.transformer.cont_embeddings, self.columns.numbers
        if not count:
            return layer(tokens)
        slopes = nn.functional.linear(embedding.weight, layer.weight)
        parts = [
            layer(self.transformer.cls_embedding.weight).expand(len(numbers), 1, -1),
            torch.addcmul(layer(embedding.bias), numbers[..., None], slopes),
        ]
        if self.columns.levels:
            parts.append(layer(tokens[:, 1 + count :]))
        return torch.cat(parts, dim=1)


class FTTransformer(ChunkedLearner):
    module: FeatureTokenNetwork

    def build(self) -> FeatureTokenNetwork:
        return FeatureTokenNetwork(self.context, self.settings)


def _by_head(tokens: Tensor, heads: int) -> Tensor:
    return tokens.unflatten(2, (heads, -1)).transpose(1, 2)


def _shares(attention: Any, scores: Tensor) -> Tensor:
    shares = scores.softmax(-1)
    return shares if attention.dropout is None else attention.dropout(shares)


def _joined(attention: Any, heads: Tensor) -> Tensor:
    """Join rows x heads x tokens x head width. The package gives a lone head no output layer."""
    tokens = heads.transpose(1, 2).flatten(2)
    return tokens if attention.W_out is None else attention.W_out(tokens)


def _attend(attention: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = (query @ key.mT).mul_(query.shape[-1] ** -0.5)
    return _joined(attention, _shares(attention, scores) @ value)


def _attend_from_first(attention: Any, tokens: Tensor, heads: int) -> Tensor:
    """Attend from the first token alone, without making a key and a value for every token.

    The keys' matrix is applied to the one query, and the values' matrix to the mixed tokens.
    The keys' bias adds the same to every score, which softmax ignores.
    """
    keys, values = (
        layer.weight.unflatten(0, (heads, -1)) for layer in (attention.W_k, attention.W_v)
    )
    query = attention.W_q(tokens[:, 0]).unflatten(1, (heads, -1)) * keys.shape[1] ** -0.5
    shares = _shares(attention, torch.einsum("rhd,hdw->rhw", query, keys) @ tokens.mT)
    bias = shares.sum(2, keepdim=True) * attention.W_v.bias.view(heads, -1)
    mixed = torch.einsum("rhw,hdw->rhd", shares @ tokens, values) + bias
    return _joined(attention, mixed[:, :, None])
