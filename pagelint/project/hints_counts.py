"""What names suggest to the count rules."""

from __future__ import annotations

from pagelint.project.hints import Hint

SCRIPT_FOLDER = Hint(
    "script command cli bin tool seed fixture demo example", "a script that is run by hand", "whole"
)
SCRIPT_ENTRY = Hint("command manage cli", "a command that is run by hand", "whole")
