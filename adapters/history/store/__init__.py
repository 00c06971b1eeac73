"""Lets many workers share a conversation through a store."""
