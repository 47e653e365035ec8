"""What the analysis is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pagelint.project.knowledge import Knowledge
from pagelint.source.parallel import Progress


@dataclass(frozen=True)
class Job:
    # Every Python file and template of the project, by its path from the root.
    files: Mapping[str, bytes]
    codes: frozenset[str]
    knowledge: Knowledge = field(default_factory=Knowledge)
    cache_dir: Path | None = None
    writes_cache: bool = True
    processes: int = 1
    progress: Progress | None = None
    # Another version of the project, such as "base", has its findings cached beside the present's.
    label: str = ""
    # Receives what --verbose prints.
    note: Callable[[str], None] | None = None
