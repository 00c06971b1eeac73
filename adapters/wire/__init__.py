"""`idlecompact serve`: the machine for a host in any language, and its config."""
