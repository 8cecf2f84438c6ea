"""The recorded downloads that an audit's evidence rests on. They lie beside the store, where no clone has them."""

from pathlib import Path

from holdwater.servers.audit.travel.parcel import Download, Parcel
from holdwater.shared.running import recordings
from holdwater.shared.session import places, store
from holdwater.shared.session.events import Entry
from holdwater.shared.session.log import Log


def downloads_of(log: Log) -> tuple[list[Download], dict[str, bytes]]:
    """With their contents by digest."""
    refs = [ref for entry in log.of(Entry) for ref in entry.files]
    wanted = {places.recorded_as(ref.path) for ref in refs}
    above = {folder for ref in refs if ref.role == "subject" for folder in Path(ref.path).parents}
    found, blobs = [], {}
    for root in sorted(each for each in above if each.is_relative_to(log.folder)):
        if (recording := recordings.load(root)) is None:
            continue
        for name, path in recording.stored.items():
            if (file := places.recorded_as(path)) and file in wanted:
                content = Path(path).read_bytes()
                blobs[digest := store.blob_digest(content)] = content
                where = {"root": root.relative_to(log.folder).as_posix(), "file": file, "sha256": digest}
                found.append(Download(name=name, now=recording.now, asked=recording.asked[name], **where))
    return found, blobs


def install(parcel: Parcel, blobs: dict[str, bytes], folder: str) -> None:
    for each in parcel.downloads:
        recordings.adopt(Path(folder, each.root), each.now, each.name, each.file, each.asked, blobs[each.sha256])
