"""The hints that flow uses."""

from __future__ import annotations

from pagelint.project.hints import Hint

BATCH_SIZE = Hint("batch chunk batchsize chunksize", "the size of a batch")
CLASS_LOADER = Hint("class import_string", "that it loads a class by its dotted name")
PREFETCHED = Hint("prefetch prefetched", "what an eager load has put on the row")
SAVING = Hint("save asave delete adelete", "that a row saves or deletes itself", "last")
