"""CLGC on a Dask cluster. `DaskCLGC` is public, and the modules here are private."""

from ..inputs.messages import require

for _module in ("distributed", "dask.array"):
    require(_module, "dask")

from .estimator import DaskCLGC  # noqa: E402

__all__ = ["DaskCLGC"]
