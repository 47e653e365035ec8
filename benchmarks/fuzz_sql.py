"""Fuzzes string assembly against Python, DDL against SQLite, and SQL reading against failure.

    python benchmarks/fuzz_sql.py --seconds 600

Inputs follow from seeds: `--seed N --seconds 0` repeats those of N. Exits 1 on any fault.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

TESTS = Path(__file__).parent.parent / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "sql")]

from sql_fuzzing import faults  # noqa: E402

BATCH = 20
SLOW_SECONDS = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    deadline, seed, inputs = time.monotonic() + options.seconds, options.seed, 0
    kinds: Counter[str] = Counter()
    while seed == options.seed or time.monotonic() < deadline:
        began = time.process_time()
        for text, fault in faults(Random(seed), BATCH):
            inputs += 1
            if not fault and time.process_time() - began > SLOW_SECONDS:
                fault = "slow"
            if fault:
                kinds[fault[:70]] += 1
                if kinds[fault[:70]] <= 2:
                    print(f"seed {seed}: {fault[:400]}\n    {text[:400]!r}", flush=True)
            began = time.process_time()
        seed += 1
    print(f"{inputs} inputs, {kinds.total()} faults")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
