"""One conversation's machine in a Python host."""
