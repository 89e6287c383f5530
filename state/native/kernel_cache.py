"""Where compiled kernels are kept, and under what name.

numba has no public way to name its cache files, hence the subclasses and the narrow range of versions in
pyproject.toml.
"""

import functools
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Files named after the whole of the kernels' source, so that no release opens another's.

    numba itself looks only at a kernel's own file, and would keep one whose helpers or constants have changed.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{self._impl.filename_base}-{_source_digest()}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._impl.locator.get_source_stamp())


class LeafCache(KernelCache):
    """numba readies its whole compiler, and imports SciPy, before it loads a cached function.

    That is a third of a small replay, and code that allocates nothing needs none of it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class OnFirstUse:
    """Stands in for a kernel's cache. Finding its folder takes longer than importing the kernel, and most never run."""

    def __init__(self, cache: type[KernelCache], function: Callable[..., Any]) -> None:
        self._kind, self._function = cache, function
        _source_digest()  # of the source that was imported, should an upgrade replace it while we run

    @functools.cached_property
    def _cache(self) -> Any:
        """With nowhere to keep them, kernels are compiled at each start."""
        with suppress(RuntimeError):
            return self._kind(self._function)
        if folder := private_cache_folder():
            numba.config.CACHE_DIR = str(folder)
            with suppress(RuntimeError):
                return self._kind(self._function)
        return NullCache()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def private_cache_folder() -> Path | None:
    """A folder among the temporary files that no other user can change or replace. None if there can be none.

    numba's cache is a pickle, so whoever can write to it can run code as us.
    """
    try:
        parent = Path(tempfile.gettempdir()).resolve()
        folder = parent / f"firstlight-kernels-{os.geteuid()}"
        if not all(_guards_entries(each.stat()) for each in (parent, *parent.parents)):
            return None
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    is_ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    return folder if is_ours and not found.st_mode & 0o077 else None


def _guards_entries(folder: os.stat_result) -> bool:
    """Whether other users are kept from renaming what we put in it."""
    return folder.st_uid in (0, os.geteuid()) and bool(not folder.st_mode & 0o022 or folder.st_mode & stat.S_ISVTX)
