"""Every rule about messages, for the hosts that show us theirs."""
