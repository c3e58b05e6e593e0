"""Infers what each column holds, and parses its cells."""
