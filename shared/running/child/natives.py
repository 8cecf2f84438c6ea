"""Libraries whose native code opens files or connections without going through Python.

A relative path needs none of this, since the script works inside its private copy. These patches tell which line read
a file, and catch the absolute paths.
"""

from __future__ import annotations

import functools
import glob
import os
import re
import sys
import tempfile
from typing import Any
from urllib.parse import unquote

from . import places
from .guards import Guards
from .mirror import Mirror
from .patching import Patch, each_wrapped, wrap

POLARS_FORMATS = ("csv", "parquet", "ipc", "ndjson", "json", "avro")
# Functions that read their first argument.
READERS = {
    "polars": [f"{verb}_{kind}" for verb in ("read", "scan") for kind in (*POLARS_FORMATS, "excel")],
    "pyarrow": ["memory_map", "input_stream"],
    "pyarrow.parquet": ["read_table", "read_pandas", "read_schema", "read_metadata"],
    "pyarrow.feather": ["read_table", "read_feather"],
    "pyarrow.csv": ["read_csv", "open_csv"],
    "pyarrow.json": ["read_json"],
    "pyarrow.dataset": ["dataset"],
    "xarray": ["open_dataset", "open_dataarray", "load_dataset"],
}
READING_METHODS = {
    "pyarrow.parquet": ["ParquetFile.__init__", "ParquetDataset.__init__"],
    "xgboost": ["Booster.load_model"],
}
# Functions and methods that write to their second argument.
WRITERS = {
    "polars": [f"{owner}_{kind}" for owner in ("DataFrame.write", "LazyFrame.sink") for kind in POLARS_FORMATS],
    "pyarrow.parquet": ["write_table", "write_to_dataset", "ParquetWriter.__init__"],
    "pyarrow.feather": ["write_feather"],
    "pyarrow.csv": ["write_csv"],
    "pyarrow.dataset": ["write_dataset"],
    "torch": ["save"],
    "lightgbm": ["Booster.save_model"],
    "xgboost": ["Booster.save_model"],
}
CLIENTS = {
    "curl_cffi": ["Curl.perform", "AsyncCurl.add_handle"],
    "primp": ["Client", "AsyncClient"],
    "grpc": ["secure_channel", "insecure_channel"],
    "psycopg2": ["connect"],
    "psycopg": ["connect", "Connection.connect"],
    "MySQLdb": ["connect"],
    "pyodbc": ["connect"],
}
DUCKDB_CALLS = ("sql", "execute", "query", "from_query", "read_csv", "read_json", "read_parquet", "from_parquet")
PATH_KEYWORDS = ("source", "file", "path", "where", "dest", "f", "filename", "fname", "root_path", "base_dir")
# An absolute path that is the whole text, ends a database's URL, or is quoted in SQL.
ABSOLUTE = re.compile(r"""(?:^|(?<=:///)|(?<=['"]))(?:/|[A-Za-z]:[\\/])[^'"\n*?{}%]+""")
URL = re.compile(r"""(?:^|')((?:https?|s3|gs|gcs|az|hf)://[^']*)""")


class Natives:
    def __init__(self, mirror: Mirror, guards: Guards) -> None:
        self.mirror, self.guards = mirror, guards
        self.offers = False

    def patches(self) -> list[tuple[str, Patch]]:
        found = [
            *each_wrapped(READERS, functools.partial(self._routed, 0, False)),
            *each_wrapped(READING_METHODS, functools.partial(self._routed, 1, False)),
            *each_wrapped(WRITERS, functools.partial(self._routed, 1, True)),
            *each_wrapped({"sqlite3.dbapi2": ["connect"]}, self._database),
            *each_wrapped({"tables": ["open_file"]}, self._hdf),
            *each_wrapped({"h5py": ["File.__init__"]}, self._hdf_method),
            ("duckdb", self._duckdb),
            ("multiprocessing.shared_memory", _private_shared_memory),
        ]
        if not self.guards.policy.allows_network:
            found += [*each_wrapped(CLIENTS, self._client), ("pycurl", self._pycurl)]
        return found

    def relocated(self, text: str) -> str:
        """The text with each absolute path of the user's turned into its private twin."""
        return ABSOLUTE.sub(lambda found: self._twin(found[0]), text)

    def _twin(self, path: str) -> str:
        real, folder = self.mirror.real(path), os.path.dirname(path)
        with self.mirror.bypassed():
            is_path = len(folder) > 3 and os.path.isdir(folder)
        if not is_path or real is None or self.mirror.is_free(path) or places.is_system(real):
            return path
        self.mirror.looking(path)
        if self.offers:
            self.mirror.offer(real)
        return self.mirror.private(path)

    def _routed(self, at: int, writes: bool, original: Any, /, *args: Any, **options: Any) -> Any:
        given = list(args)
        if len(args) > at:
            given[at] = self._place(args[at], writes)
        elif key := next((name for name in PATH_KEYWORDS if name in options), None):
            options[key] = self._place(options[key], writes)
        return original(*given, **options)

    def _place(self, source: Any, writes: bool) -> Any:
        """Readers also take lists, patterns and folders."""
        if isinstance(source, (list, tuple)):
            return [self._place(each, writes) for each in source]
        if not isinstance(source, (str, os.PathLike)):
            return source
        path = os.path.expanduser(source)
        self._refuse_urls(path)
        if writes:
            return self.mirror.writing(path)
        for match in glob.glob(path, recursive=True) if "*" in path else [path]:
            for file in self.mirror.files_under(match):
                self.mirror.reading(file)
        return self.mirror.reading(path)

    def _refuse_urls(self, text: str) -> None:
        if (url := URL.search(text)) and not self.guards.policy.allows_network:
            self.guards.refuse("network call", url[1])

    def _database(self, original: Any, database: Any = ":memory:", *args: Any, **options: Any) -> Any:
        text = os.fsdecode(database)
        path, mark, query = text[5:].partition("?") if text.startswith("file:") else (text, "", "")
        if not path or path.startswith(":") or "mode=memory" in query:
            return original(database, *args, **options)
        path = unquote(re.sub("^//", "", path)) if text.startswith("file:") else path
        self.mirror.reading(path)
        place = self.mirror.writing(path, keep=True)
        return original(f"file:{place}{mark}{query}" if text.startswith("file:") else place, *args, **options)

    def _duckdb(self, module: Any) -> None:
        def connect(original: Any, *args: Any, **options: Any) -> Any:
            return one_thread(self._database(original, *args, **options))

        def one_thread(connection: Any) -> Any:
            connection.execute("set threads = 1")  # Or rows without an order come in a new one each time.
            return connection

        def call(original: Any, *args: Any, **options: Any) -> Any:
            if not defaults:
                defaults.append(True)
                one_thread(module)
            # DuckDB looks tables up among its caller's variables, so it is called from a frame that has the script's.
            frame = sys._getframe(2)
            own = {"__call": functools.partial(original, *map(self._query, args), **options)}
            return eval("__call()", frame.f_globals, {**frame.f_locals, **own})

        defaults: list[bool] = []
        wrap(module, "connect", connect)
        for name in DUCKDB_CALLS:
            wrap(module, name, call)
            wrap(module, f"DuckDBPyConnection.{name}", call)

    def _query(self, argument: Any) -> Any:
        if not isinstance(argument, str):
            return argument
        self._refuse_urls(argument)
        for path in re.findall(r"(?i)(?<!to )'([^'\n]+\.[\w*]+)'", argument) or [argument][: " " not in argument]:
            self._place(path, writes=False)
        return self.relocated(argument)

    def _hdf(self, original: Any, filename: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        path = filename if mode.startswith("w") else self.mirror.reading(filename)
        return original(path if mode == "r" else self.mirror.writing(filename, mode != "w"), mode, *args, **options)

    def _hdf_method(self, original: Any, file: Any, name: Any, *args: Any, **options: Any) -> Any:
        return self._hdf(functools.partial(original, file), name, *args, **options)

    def _client(self, original: Any, *_: Any, **__: Any) -> None:
        self.guards.refuse("network call", f"a request by {original.__module__.partition('.')[0]}")

    def _pycurl(self, module: Any) -> None:
        """Its classes are written in C and cannot be changed, so they are replaced."""

        def refuse(*_: Any, **__: Any) -> None:
            self.guards.refuse("network call", "a request by pycurl")

        methods = dict.fromkeys(("perform", "perform_rb", "perform_rs", "socket_action", "socket_all"), refuse)
        for name in ("Curl", "CurlMulti"):
            setattr(module, name, type(name, (getattr(module, name),), methods))


def _private_shared_memory(module: Any) -> None:
    """Blocks become temporary files, since /dev/shm is closed."""

    class Blocks:
        @staticmethod
        def shm_open(name: str, flags: int, mode: int) -> int:
            return os.open(tempfile.gettempdir() + name, flags, mode)

        @staticmethod
        def shm_unlink(name: str) -> None:
            os.unlink(tempfile.gettempdir() + name)

    if hasattr(module, "_posixshmem"):
        from multiprocessing import resource_tracker

        module._posixshmem = Blocks
        vars(resource_tracker).update(dict.fromkeys(("register", "unregister"), lambda *_: None))
