"""Run from ``benches``: ``python -m pruning --data FOLDER [PART ...]``.

The folder holds the tables that docs/quality.md describes, and folders ``text`` and ``images``.
The pretrained models are downloaded from Hugging Face.
"""

import argparse
from pathlib import Path

from tables import print_table

from . import images, tabular, text
from .models import rows_of

MODELS = (text.sentiment, text.embeddings, text.reranking, text.distilgpt2, text.smollm2)
PARTS = {make.__name__: rows_of(make) for make in (*MODELS, images.resnet, images.small_network)}
PARTS["tables"] = tabular.five_tables

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
arguments = parser.parse_args()
for part in arguments.parts or PARTS:
    print(f"\n## {part}\n")
    print_table(PARTS[part](arguments.data))
