"""Run from ``benches``: ``python -m pruning --data FOLDER [PART ...]``.

The folder holds the tables that docs/quality.md describes, and a folder ``text``. The pretrained
models are downloaded from Hugging Face.
"""

import argparse
from pathlib import Path

from tables import print_table

from . import cost, searches, tabular, text

PARTS = {
    "sst2": text.sentiment,
    "gpt2": text.distilgpt2,
    "gated": text.gated,
    "tables": tabular.five_tables,
    "searches": searches.compare,
    "cost": cost.pruning,
    "speed": cost.inference,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
arguments = parser.parse_args()
for part in arguments.parts or PARTS:
    print(f"\n## {part}\n")
    print_table(PARTS[part](arguments.data))
