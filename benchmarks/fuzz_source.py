"""Fuzzes the Python walk and the template parsers against CPython, Django and Jinja.

    python benchmarks/fuzz_source.py python --seconds 600

Inputs follow from seeds: `--seed N --seconds 0` repeats those of N to N + 9.
Exits 1 on any fault.
"""

import argparse
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "source"))

from source_fuzzing import SAMPLES, fault, mutated, repeated

from pagelint.source.limits import collector_paused, own_process
from pagelint.source.parallel import spread

BATCH = 200
SLOW_SECONDS = 20


def batch(language: str, seed: int) -> list[tuple[int, str, str]]:
    """The faults of one seed: many small mutations, and one huge repetition."""
    random, faults = Random(seed), []
    inputs = [(mutated(random, language), True) for _ in range(BATCH)]
    for text, compare in [*inputs, (repeated(random, language), False)]:
        began = time.process_time()
        try:
            with collector_paused():
                found = fault(text, language, compare)
        except BaseException as error:
            found = f"raised: {error!r}"
        if time.process_time() - began > SLOW_SECONDS:
            found = "slow"
        if found:
            faults.append((seed, found, text))
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=SAMPLES)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    own_process()
    deadline, seed = time.monotonic() + options.seconds, options.seed
    kinds: Counter[str] = Counter()
    while seed == options.seed or time.monotonic() < deadline:
        # In workers, so that a crash of the parser is reported as a fault.
        results = spread(
            partial(batch, options.language), range(seed, seed + 10), 2, lambda s: [(s, "died", "")]
        )
        for faults in results:
            for where, found, text in faults:
                kinds[found[:40]] += 1
                if kinds[found[:40]] <= 3:
                    print(f"seed {where}: {found[:200]}\n    {text[:400]!r}", flush=True)
        seed += 10
    print(f"{(seed - options.seed) * (BATCH + 1)} inputs, {kinds.total()} faults")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
