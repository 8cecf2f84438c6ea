"""What moved: one watch for each kind of sink."""

from holdwater.servers.code.probe.watches.base import Watch
from holdwater.servers.code.probe.watches.fills import EarningWatch, FillWatch
from holdwater.servers.code.probe.watches.orders import BookWatch, OutputWatch
from holdwater.servers.code.probe.watches.products import ProductWatch
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.fills import Earning, Fill
from holdwater.shared.observing.sinks.orders import Book, Output
from holdwater.shared.observing.sinks.products import Product

KINDS: dict[type[Sink], type[Watch]] = {
    Product: ProductWatch, Fill: FillWatch, Earning: EarningWatch, Book: BookWatch, Output: OutputWatch,
}  # fmt: skip


def watch_of(sink: Sink) -> Watch:
    return KINDS[type(sink)](sink)
