"""Time and memory of pruning wide models with random weights. Linux only.

``blocks`` halves two gated blocks on the CPU. ``1b`` and ``8b`` take a quarter of the units from a
Llama of that shape: on a GPU if there is one, and otherwise by the same path on CPU tensors.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

import netsieve as ns
from netsieve._blocks.torch import algebra, backend
from scale import resident_bytes
from tables import print_table

WINDOW = 512
LLAMAS = {  # hidden size, units, layers, tied embeddings
    "1b": (2048, 8192, 16, True),
    "8b": (4096, 14336, 32, False),
}


class Gated(nn.Module):
    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(width, units, bias=False) for _ in range(2))
        self.down = nn.Linear(units, width, bias=False)

    def forward(self, x: Any) -> Any:
        return x + self.down(nn.functional.silu(self.gate(x)) * self.up(x))


def blocks(tokens: int, units: int) -> tuple[Any, Any, dict[str, Any]]:
    model = nn.Sequential(*(Gated(units // 4, units) for _ in range(2)))
    return model, torch.randn(tokens, units // 4).split(1000), {"keep": 0.5}


def llama(
    name: str, tokens: int, dtype: str, layers: int | None
) -> tuple[Any, Any, dict[str, Any]]:
    import transformers as hf

    hidden, units, depth, tied = LLAMAS[name]
    config = hf.LlamaConfig(
        hidden_size=hidden,
        intermediate_size=units,
        num_hidden_layers=layers or depth,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128_256,
        tie_word_embeddings=tied,
        use_cache=False,
    )
    if not torch.cuda.is_available():
        backend.algebra_on = algebra.Device
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = hf.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))
        ids = torch.randint(config.vocab_size, (tokens // WINDOW, WINDOW))
    return model, ids.split(2), {"keep": 0.75, "inplace": True}


@torch.no_grad()
def seconds_of_a_pass(model: Any, batches: Any) -> float:
    """From the first batches, after one to warm up."""
    model(batches[0])
    some, start = batches[:3], time.perf_counter()
    for batch in some:
        model(batch)[0].sum().item()
    return (time.perf_counter() - start) * sum(map(len, batches)) / sum(map(len, some))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["blocks", *LLAMAS])
    parser.add_argument("--tokens", type=int, default=16_000)
    parser.add_argument("--units", type=int, default=8192, help="of each of the two blocks")
    parser.add_argument("--layers", type=int, help="of a Llama, in the place of its own number")
    parser.add_argument("--dtype", default="bfloat16", help="of a Llama")
    given = parser.parse_args()
    torch.manual_seed(0)
    if given.model == "blocks":
        model, batches, options = blocks(given.tokens, given.units)
    else:
        model, batches, options = llama(given.model, given.tokens, given.dtype, given.layers)
    one_pass = seconds_of_a_pass(model.eval(), batches)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    result = ns.prune_model(model, batches, **options)
    seconds = time.perf_counter() - start
    row = {
        "parameters": f"{result.full_n_parameters:,} to {result.n_parameters:,}",
        "seconds": f"{seconds:.0f}",
        "forward passes": f"{seconds / one_pass:.1f}",
        "host, beyond the model, GB": f"{(resident_bytes('VmHWM') - before) / 1e9:.2f}",
        "GPU, GB": f"{torch.cuda.max_memory_allocated() / 1e9:.1f}",
        "error": f"{result.error:.4f}",
    }
    print_table([row])


if __name__ == "__main__":
    main()
