import numpy as np
import pytest


@pytest.fixture
def days():
    """Sixty weekdays from Monday 4 January 2021."""
    return np.busday_offset("2021-01-04", np.arange(60))


@pytest.fixture
def values():
    return np.random.default_rng(7).normal(0.0005, 0.01, 60).round(6)


@pytest.fixture
def table_text():
    """Writes named columns as CSV."""

    def write(**columns):
        rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        return "\n".join([",".join(columns), *rows]) + "\n"

    return write


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write
