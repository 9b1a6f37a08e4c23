"""The export command."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

from typer import Option

from moodwire.cli import options
from moodwire.cli.batch import layout_of
from moodwire.cli.console import counting, finish_reading, tell
from moodwire.cli.stores import open_stores
from moodwire.connectors.files.writers import open_output
from moodwire.dashboards.figures import Figures, View
from moodwire.errors import MoodwireError
from moodwire.ports import Show
from moodwire.records import ALL, Counts, Label, Result, Standing, spelt_like
from moodwire.streams.brands.mentions import Brands


def export(
    data_dir: options.DataDir = None,
    cluster: options.Cluster = False,
    brand: Annotated[str, Option(help="Only this brand's tweets.")] = ALL,
    period: options.Period = "all",
    zone: options.Zone = "UTC",
    label: Annotated[Label | None, Option(help="Only those counted under this label.")] = None,
    show: Annotated[Show | None, Option(help="Only the counted, the unscored or the rest.")] = None,
    search: Annotated[str, Option(help="Only what this finds in the page's search box.")] = "",
    topic: Annotated[str, Option(help="Only this topic's tweets.")] = "",
    author: Annotated[str, Option(help="Only this author's, by handle or id.")] = "",
    corrected: Annotated[bool, Option("--corrected", help="Only labels set on the page.")] = False,
    output: options.Output = None,
    form: options.OutputFormat = None,
    by_mention: options.ByMention = False,
) -> None:
    """Write stored results in time order: all, or those that the page's filters choose.

    Example: moodwire export --data-dir acme --period 7d --label negative --output acme.xlsx
    """
    settings, written = options.load_settings(data_dir=data_dir), Counter[Standing]()
    with open_stores(settings, cluster) as stores:
        catalogue = stores.catalogue.read()
        brands = sorted({*catalogue.present("brand"), *stores.queries.brands()})
        topics = catalogue.present("topic")
        if topic and (topic := spelt_like(topic, topics)) not in topics:
            known = ", ".join(sorted(topics)) or "none"
            raise MoodwireError(f"there is no topic {topic!r}; the store's topics: {known}")
        view = View(
            period=period, zone=zone, brand=brand, label=label, show=show,
            words=search, author=author, corrected=corrected,
        )  # fmt: skip
        _, chosen = Figures(stores.queries, lambda: brands).resolve(view)
        layout = layout_of([chosen.brand] if by_mention and brand != ALL else brands, by_mention)
        with (
            open_output(output, form, stores.files, layout) as write,
            counting("Exporting") as advance,
        ):
            batches = stores.queries.in_time_order(chosen)
            for results in _with_topic(topic, Brands.of(catalogue), batches) if topic else batches:
                write(results)
                advance(len(results))
                written.update(result.standing(chosen.brand) for result in results)
    counts = Counts.of(written)
    unscored, left_out = sum(counts.unscored.values()), sum(counts.left_out.values())
    parts = f": {counts.counted:,} counted, {unscored:,} unscored, {left_out:,} left out"
    tell(f"{counts.total:,} exported{parts if unscored or left_out else ''}")
    finish_reading()


def _with_topic(
    topic: str, brands: Brands, batches: Iterable[list[Result]]
) -> Iterator[list[Result]]:
    """By its present query, since the stored topics follow a change only while a runner runs."""
    for results in batches:
        for result in results:
            result.topics = brands.topics_of(result)
        if found := [result for result in results if topic in result.topics]:
            yield found
