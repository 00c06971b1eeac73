"""`idlecompact doctor`."""

import argparse

from idlecompact.adapters.texts import plain
from idlecompact.cli import _hosts
from idlecompact.fsm import InvalidInput


def configure(parser: argparse.ArgumentParser) -> None:
    _hosts.add_arguments(parser, optional=True)


def run(args: argparse.Namespace) -> int:
    hosts = [args.host] if args.host else [host for host in _hosts.HOSTS if _present(host, args.home)]
    if not hosts:
        print(f"Not installed in any host. Run `idlecompact install` with one of {', '.join(_hosts.HOSTS)}.")
        return 1
    levels = set()
    for host in hosts:
        if not args.host:
            print(f"{host}:")
        for level, text in _hosts.installer(host).examine(args.home):
            print(f"{level:8}{plain(text, 2000)}", flush=True)
            levels.add(level)
    return int("problem" in levels)


def _present(host: str, home: str | None) -> bool:
    try:
        installer = _hosts.installer(host)
    except InvalidInput as error:
        print(f"{host} was not checked: {error}")
        return False
    return bool(installer.present(home))
