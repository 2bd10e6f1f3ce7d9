"""Decoders that classify points."""
