"""A progress bar, which imports tqdm only when it is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from polycv.errors import needs_extra
from polycv.inputs.options import read_flag


@contextmanager
def progress_bar(wanted: object, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield what to call with each number of `unit`s done."""
    if not read_flag(wanted, "progress"):
        yield lambda _: None
        return
    with needs_extra("progress"):
        from tqdm import tqdm
    with tqdm(total=total, unit=f" {unit}") as bar:
        yield bar.update
