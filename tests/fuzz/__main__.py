"""Coverage-guided fuzzing with atheris. Exits 1 on a finding, and prints it cut short."""

import argparse
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

import atheris

TARGETS = ("events", "wire")


def fuzz(name, corpus, seconds, seed):
    """Run one target in this process. libFuzzer then ends the process."""
    with atheris.instrument_imports(include=["idlecompact"]):
        target = importlib.import_module(f"tests.fuzz.{name}")

    def mutate(data, max_size, seed):
        random = Random(seed)
        if hasattr(target, "mutate") and random.random() < 0.6:
            return target.mutate(data, random)[:max_size]
        return atheris.Mutate(data, max_size)

    corpus.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(data)
    flags = {
        "max_total_time": seconds,
        "seed": seed,
        "artifact_prefix": f"{corpus}/",
        "timeout": 60,
        "verbosity": 0,
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, target.check, custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="for each target (default: 20)")
    parser.add_argument("--target", choices=TARGETS, help="default: both, one after the other")
    parser.add_argument("--seed", type=int, default=0, help="default: a new one each run")
    parser.add_argument("--corpus", type=Path, help="keep the inputs here, and start from them next time")
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be at least 1")
    if args.target and args.corpus:
        fuzz(args.target, args.corpus / args.target, args.seconds, args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        for name in [args.target] if args.target else TARGETS:
            print(f"Fuzzing {name} for {args.seconds} s", flush=True)
            options = ["--target", name, "--corpus", args.corpus or scratch]
            if subprocess.call([sys.executable, "-m", "tests.fuzz", *sys.argv[1:], *options]):
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
