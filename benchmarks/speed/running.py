"""What the parts share: the tweets, the brands, and the timing of a whole process."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.memory import resident_mb

CHECKOUT = Path(__file__).resolve().parents[2]
# Those that the tweets name most.
BRANDS = (
    "Apple=apple OR $AAPL OR @AppleSupport, Amazon=amazon OR $AMZN OR @AmazonHelp, "
    "Google=google OR $GOOG, Facebook=facebook OR $FB, Microsoft=microsoft OR $MSFT, "
    "Intel=intel OR $INTC, Disney=disney OR $DIS, Walmart=walmart OR $WMT, Boeing=boeing OR $BA, "
    "Uber=uber OR @Uber_Support, Spotify=spotify OR @SpotifyCares, Delta, Tesco, Verizon, Comcast, "
    'Labour, Tories=tories OR tory, SNP, UKIP, Red Cross="red cross"'
)
QUERIES = dict(brand.partition("=")[::2] for brand in BRANDS.split(", "))
BRAND_FLAGS = [f"--brand={brand}" for brand in BRANDS.split(", ")]


class Trial(NamedTuple):
    data: Path
    file: Path
    tweets: int
    rounds: int


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: bytes  # its first line


def python(*arguments):
    """Run Python to its end in an empty folder, with the moodwire of this checkout."""
    sizes_mb, ended = [], threading.Event()

    def note_sizes():  # the kernel's own peak would count this process, from before the exec
        while not ended.wait(0.05):
            sizes_mb.append(resident_mb(process.pid))

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        start_s = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        threading.Thread(target=note_sizes).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
        wall_s, process.returncode = (
            time.perf_counter() - start_s,
            os.waitstatus_to_exitcode(status),
        )
        if process.returncode:
            sys.exit(f"{arguments[:3]} ended with status {process.returncode}")
        output.seek(0)
        cpu_s = usage.ru_utime + usage.ru_stime
        return Run(wall_s, cpu_s, max(sizes_mb, default=0), output.readline())


def ratios(above, below):
    """Round by round."""
    return [a / b for a, b in zip(above, below, strict=True)]
