"""The relabel command."""

from moodwire.cli import options
from moodwire.cli.console import counting, tell
from moodwire.cli.stores import open_stores
from moodwire.ledger import listed
from moodwire.ports import Selection
from moodwire.streams.backfill.relabelling import Relabelling


def relabel(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    model: options.ModelName = None,
) -> None:
    """Score the stored tweets again with the present model, also while watch or workers run.

    Corrections and checks stay, and nobody is paged. If it is stopped, run it again.

    Example: moodwire relabel --model acme-model
    """
    settings = options.load_settings(data_dir=data_dir, model=model)
    with open_stores(settings, cluster) as stores:
        job = Relabelling(
            stores.queries,
            stores.corrections,
            stores.catalogue,
            options.load_labelling(settings),
            wants_vader=settings.model == "vader",
        )
        with counting("Relabelling", stores.queries.count(Selection()).total) as advance:
            for count in job.run(stores.scan()):
                advance(count)
    tell(listed(job.counts) or "No tweet is stored.")
    tell(
        f"Run {'the workers' if cluster else 'watch'} with the model {settings.model} too. "
        "Baselines and past incidents then follow."
    )
