"""`select_degree` for data larger than memory. It needs the extra `dask`."""

from polycv.dask.select import Column, select_degree

__all__ = ["Column", "select_degree"]
