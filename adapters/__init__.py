"""Everything between the machine and a host: the driver, the wire, the texts, and one adapter per harness."""
