"""What the hosts' installers share.

Each host has a module `installer` with four functions of its home folder, or of None for the usual one:
`install`, `uninstall` and `examine` give findings, and `present` says whether the plugin is there.
"""

from idlecompact.adapters.install._dropin import DropIn
from idlecompact.adapters.install._files import write
from idlecompact.adapters.install._findings import Finding, examine_settings, version_finding
from idlecompact.adapters.install._plugin import Plugin, shim_files
from idlecompact.adapters.install._python import output

__all__ = [
    "DropIn",
    "Finding",
    "Plugin",
    "examine_settings",
    "output",
    "shim_files",
    "version_finding",
    "write",
]
