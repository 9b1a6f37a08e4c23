from benchmarks.common import arguments
from benchmarks.papers import first, second

options = arguments("Reproduces both papers.", paper="both", size=64, seeds=3, glove="")
options.glove = options.glove or str(options.data / "vectors" / "glove_twitter_25d.txt.gz")
if options.paper in ("first", "both"):
    first.main(options)
if options.paper in ("second", "both"):
    second.main(options)
