"""Runs a check: settings, the plan, the session, suppression, the baseline and the fixer."""
