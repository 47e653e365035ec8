"""Conclusions that several rules share, drawn from the events that flow records."""
