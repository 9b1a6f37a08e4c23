"""Where the CPU goes in `label`. The command itself runs, so the stages add up to its cost."""

import json
import time
from collections import Counter

from benchmarks.common import table
from benchmarks.speed.running import BRAND_FLAGS, python

HANDING_OVER = "passing a batch to a helper, and taking its results"
IN_ORDER = "reading and sorting", "windows", "writing, counting and the rest", HANDING_OVER


class Stopwatch(Counter):
    """Counts the main thread's time under the name of the innermost timed call."""

    def __init__(self, rest):
        self._names, self._since_s = [rest], time.thread_time()

    def lap(self):
        before_s, self._since_s = self._since_s, time.thread_time()
        self[self._names[-1]] += self._since_s - before_s

    def timed(self, name, function):
        def call(*arguments, **keywords):
            self.lap()
            self._names.append(name)
            result = function(*arguments, **keywords)
            self.lap()
            self._names.pop()
            return result

        return call

    def wrap(self, name, holder, attribute):
        setattr(holder, attribute, self.timed(name, getattr(holder, attribute)))


def timed_label():
    """Run `label` with this process's arguments, and print the seconds of each stage."""
    from msgspec import msgpack

    from moodwire.cli import batch, main
    from moodwire.connectors.files.reader import Reader
    from moodwire.model.serving.labeler import BatchLabeler
    from moodwire.model.serving.scorer import MHLSTMScorer
    from moodwire.model.tokens import Tokens
    from moodwire.streams.pipeline import helpers, labelling, windows

    watch = Stopwatch(IN_ORDER[2])
    watch["starting"] = time.thread_time()
    watch.wrap("starting", batch.options, "load_settings")
    watch.wrap("starting", batch.wiring, "labelling_of")
    watch.wrap(IN_ORDER[0], Reader, "in_order")
    watch.wrap(IN_ORDER[1], windows.ContextBuilder, "attach")
    watch.wrap("the language check", BatchLabeler, "_by_language")
    watch.wrap("finding and marking brands, and packing", MHLSTMScorer, "begin")
    watch.wrap("tokenising", Tokens, "flat")
    watch.wrap("results and mentions", BatchLabeler, "_label")
    tagged = watch.timed("results and mentions", labelling._tagged)

    def also_handed_over(*arguments):
        items, results = tagged(*arguments)
        answer = watch.timed("", msgpack.encode)(results)
        watch.timed(HANDING_OVER, msgpack.encode)(items)
        watch.timed(HANDING_OVER, helpers._decode_results)(answer)
        return items, results

    labelling._tagged = also_handed_over
    try:
        main.main()
    finally:
        watch.lap()
        watch["the network, and loading the language detector"] = (
            time.process_time() - time.thread_time()
        )
        del watch[""]
        print(json.dumps(watch))


def measure(trial):
    command = "-m", __name__, "label", trial.file, "--output=out.jsonl"
    runs = [json.loads(python(*command, *flags).output) for flags in ([], BRAND_FLAGS)]

    def row(title, names):
        return [title, *(1e6 * sum(run[name] for name in names) / trial.tweets for run in runs)]

    stages = sorted(runs[0].keys() - {HANDING_OVER}, key=runs[0].get, reverse=True)
    rows = [*(row(name, [name]) for name in stages), row("in all", stages)]
    rows += [row(HANDING_OVER, [HANDING_OVER]), row("what only one core can do", IN_ORDER)]
    table(["CPU microseconds a tweet", "No brand", "20 brands"], rows)


if __name__ == "__main__":
    timed_label()
