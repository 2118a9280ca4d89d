"""Fuzzes one parser with atheris, and keeps the shortest input for each way in which it fails."""

import argparse
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ingest"]):
    from tests.fuzzing.mutations import mutated, strings_in
    from tests.fuzzing.targets import TARGETS

SLOW_SECONDS = 2
MAX_INPUT_BYTES = 16_384


class Campaign:
    def __init__(self, name, seconds, folder):
        self.name = name
        self.target = TARGETS[name]
        self.seconds = seconds
        self.folder = folder
        self.strings = strings_in(self.target.tests)
        self.findings = {}
        self.executions = 0

    def run(self):
        corpus = self.folder / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(self.target.seeds()):
            (corpus / f"seed-{number}").write_bytes(seed)
            self.target.run(seed)
        self.began = time.process_time()
        options = [f"-max_len={MAX_INPUT_BYTES}", "-len_control=0", "-timeout=120", f"-artifact_prefix={self.folder}/"]
        atheris.Setup([sys.argv[0], str(corpus), "-verbosity=0", *options], self.execute, custom_mutator=self.mutate)
        atheris.Fuzz()

    def mutate(self, data, longest, seed):
        chance = random.Random(seed)
        return (mutated(data, self.strings, chance) if seed % 2 else atheris.Mutate(data, longest))[:longest]

    def execute(self, data):
        began = time.process_time()
        try:
            self.target.run(data)
            assert time.process_time() - began < SLOW_SECONDS, "too slow"
        except Exception as error:
            self.keep(data, error)
        self.executions += 1
        spent = began - self.began
        if spent > self.seconds:
            figures = f"{self.executions:,} executions in {spent:.0f} s of CPU, {len(self.findings)} findings"
            print(f"{self.name}: {figures}. Inputs are in {self.folder}", flush=True)
            # libFuzzer can only stop by the clock, which says little on a busy machine.
            os._exit(bool(self.findings))

    def keep(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in reversed(frames) if "/ingest/" in frame.filename), frames[-1])
        name = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if name not in self.findings:
            print(f"{self.name}: {name}: {str(error)[:200]}", flush=True)
        if len(data) < self.findings.setdefault(name, MAX_INPUT_BYTES + 1):
            self.findings[name] = len(data)
            (self.folder / name).write_bytes(data)


parser = argparse.ArgumentParser("python -m tests.fuzzing", description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--seconds", type=float, default=150, help="of CPU; default: %(default)s")
parser.add_argument("--folder", type=Path, help="for the corpus and the findings; default: a new one")
arguments = parser.parse_args()
Campaign(arguments.target, arguments.seconds, arguments.folder or Path(tempfile.mkdtemp(prefix="hud-fuzz-"))).run()
