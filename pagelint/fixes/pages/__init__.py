"""Fixes for pagination and indexes."""
