"""Explains the machine: what it decided, what other settings would have done, and its picture."""
