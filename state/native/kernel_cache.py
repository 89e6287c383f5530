"""Where compiled kernels are kept when numba can write neither beside the code nor in the home folder."""

import os
import stat
import tempfile
from pathlib import Path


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
