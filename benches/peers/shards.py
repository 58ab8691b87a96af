"""The peer for one shuffled epoch over Parquet shards, which mixes four row groups at a time."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from timing import Array, Trial, require

FILES, GROUPS, FEATURES, WINDOW, SIZE = 8, 4, 16, 4, 1024


def write(folder: Path, files: int, group: int) -> None:
    """Shards of random f32 features and a label, as PyArrow writes them by default."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(1)
    for shard in range(files):
        columns = {f"x{at}": rng.random(GROUPS * group, np.float32) for at in range(FEATURES)}
        table = pa.table({**columns, "label": np.arange(GROUPS * group) % 10})
        pq.write_table(table, folder / f"{shard}.parquet", row_group_size=group)


def with_pyarrow(rows: int) -> Trial[int]:
    """Threads decode and transpose the next window's row groups while this one is dealt."""
    require("pyarrow")
    import pyarrow.parquet as pq

    folder, group = tempfile.TemporaryDirectory(), rows // (FILES * GROUPS)
    write(Path(folder.name), FILES, group)
    rng, threads = np.random.default_rng(2), ThreadPoolExecutor(WINDOW)

    def load(number: int, x: Array, y: Array) -> None:
        file = pq.ParquetFile(Path(folder.name, f"{number // GROUPS}.parquet"), memory_map=True)
        table = file.read_row_group(number % GROUPS, use_threads=False)
        columns = [column.to_numpy() for column in table.columns]
        y[:] = columns.pop()
        # A stretch that stays in the cache is transposed much faster than the whole.
        for first in range(0, group, 4096):
            np.stack([column[first : first + 4096] for column in columns], 1, out=x[first : first + 4096])

    def window(numbers: Array) -> tuple[Array, Array]:
        x, y = np.empty((WINDOW, group, FEATURES), np.float32), np.empty((WINDOW, group), np.int64)
        list(threads.map(load, numbers, x, y))
        return x.reshape(-1, FEATURES), y.reshape(-1)

    def epoch() -> Iterator[tuple[Array, Array]]:
        windows = rng.permutation(FILES * GROUPS).reshape(-1, WINDOW)
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(window, windows[0])
            for later in [*windows[1:], None]:
                x, y = coming.result()
                if later is not None:
                    coming = ahead.submit(window, later)
                order = rng.permutation(len(y))
                for first in range(0, len(y), SIZE):
                    chosen = order[first : first + SIZE]
                    yield x.take(chosen, axis=0), y.take(chosen)

    def error(total: int) -> float:
        tables = [pq.read_table(path) for path in Path(folder.name).iterdir()]
        expected = sum(table["x3"].to_numpy() @ table["label"].to_numpy() for table in tables)
        return abs(sum(x[:, 3] @ y for x, y in epoch()) / expected - 1) + abs(total - 4.5 * rows)

    return Trial(rows, lambda: sum(int(y.sum()) for _, y in epoch()), error, 1e-9)
