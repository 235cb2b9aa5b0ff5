"""Checks every chat template that llama.cpp ships on real engines, and prints a Markdown table.

    python -m benchmarks.template_table [ENGINE …]

Each template goes through the check that comes before a round. See docs/reference/models.md.
"""

import sys

from tests import tiny
from tests.chat.markup.engines import check_template


def main(engines):
    parts = [
        f"{engine.partition('@')[0]}: {part}"
        for engine in engines
        for part in ("reasoning", "calls")
    ]
    print("| Template |", " | ".join(parts), "|")
    print("|---" * (1 + len(parts)) + "|")
    for path in sorted(tiny.templates_folder().glob("*.jinja"), key=lambda p: p.name.lower()):
        cells = [cell for engine in engines for cell in check_template(engine, path)]
        print(f"| {path.stem} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["llama.cpp@9222", "mlx@0.32.2"])
