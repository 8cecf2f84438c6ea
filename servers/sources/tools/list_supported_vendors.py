"""list_supported_vendors: which replies can be read, and what each one measures."""

from pydantic import Field

from holdwater.servers.sources.constructs import CONSTRUCTS
from holdwater.servers.sources.vendors.registry import ENTRY_POINT_GROUP, installed
from holdwater.shared.schemas.base import Args, Model, Result
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "List the vendors whose replies decision_confidence reads, and what each measures. "
    "You fetch the payloads; holdwater never does."
)


class Vendor(Model):
    vendor: str = Field(description="The name to pass as a source's vendor.")
    constructs: list[str]
    payload: str
    package: str | None = Field(description="The package that added it. Null if built in.")


class VendorsResult(Result):
    vendors: list[Vendor]
    constructs: dict[str, str]


def run(args: Args, call: Call) -> Outcome[VendorsResult]:
    registry = installed()
    vendors = [
        Vendor(
            vendor=each.name,
            constructs=list(each.constructs),
            payload=each.payload,
            package=registry.packages.get(each.name),
        )
        for each in registry.adapters
    ]
    result = VendorsResult(
        summary=(
            f"{len(vendors)} kinds of reply can be read, each recognised by its shape. "
            f"A package can add more through the {ENTRY_POINT_GROUP} entry point."
        ),
        vendors=vendors,
        constructs=CONSTRUCTS,
        next_steps=["Fetch the replies yourself, and pass each one unchanged to decision_confidence."],
        caveats=list(registry.problems),
    )
    return Outcome(result)


TOOL = Tool(
    name="list_supported_vendors",
    title="List the readable vendors",
    description=DESCRIPTION,
    args=Args,
    result=VendorsResult,
    run=run,
    read_only=True,
)
