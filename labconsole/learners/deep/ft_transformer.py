"""FT-Transformer (Gorishniy et al. 2021), from its authors' package."""

from collections.abc import Mapping
from typing import Any

import rtdl_revisiting_models as rtdl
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
        # Only the [CLS] token is read after the last block, yet the package feeds them all forward.
        last = self.transformer.backbone.blocks[-1]
        last["ffn_normalization"].register_forward_pre_hook(_first_token)

    def forward(self, x: Tensor) -> Tensor:
        numbers, codes = self.columns(x)
        return self.transformer(
            numbers if self.columns.numbers else None, codes if self.columns.levels else None
        )


class FTTransformer(ChunkedLearner):
    module: FeatureTokenNetwork

    def build(self) -> FeatureTokenNetwork:
        return FeatureTokenNetwork(self.context, self.settings)


def _first_token(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, :1]
