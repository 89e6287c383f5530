import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from firstlight.state import native
from firstlight.state.native.kernel_cache import private_cache_folder

_KERNELS = """
from firstlight.state.native.kernel import kernel, leaf
@kernel
def double(number):
    return 2 * number
@leaf
def halve(number):
    return number // 2
print(double(21), halve(84))
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir(0o700)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("is_taken", [False, True])
def test_kernels_run_with_no_writable_home_or_install_folder(tmp_path, temporary, is_taken):
    (tmp_path / "kernels.py").write_text(_KERNELS)
    (blocked := tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    if is_taken:
        (temporary / f"firstlight-kernels-{os.geteuid()}").symlink_to(tmp_path)
    environment = {"HOME": str(blocked), "TMPDIR": str(temporary)}
    done = subprocess.run([sys.executable, "kernels.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42 42\n", "")
    assert len(list(tmp_path.rglob("*.nbc"))) == (0 if is_taken else 2)


@pytest.mark.parametrize("decorator", ["kernel", "leaf"])
def test_an_upgrade_that_changes_only_a_helper_reaches_the_cached_kernels(tmp_path, decorator):
    package = tmp_path / "package"
    shutil.copytree(native.__path__[0], package / "native", ignore=shutil.ignore_patterns("__pycache__"))
    imports = f"from .native.kernel import {decorator}\nfrom .helper import FACTOR\n"
    (package / "scale.py").write_text(f"{imports}print({decorator}(lambda number: FACTOR * number)(2))")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for factor in (3, 50):
        (package / "helper.py").write_text(f"FACTOR = {factor}")
        printed = subprocess.check_output([sys.executable, "-m", "package.scale"], cwd=tmp_path, env=environment)
        assert int(printed) == 2 * factor
    assert list(tmp_path.rglob("*.nbc"))


def test_a_folder_that_others_could_change_is_not_used(temporary, monkeypatch):
    folder = private_cache_folder()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o770)
    assert private_cache_folder() is None
    folder.chmod(0o700)
    temporary.chmod(0o777)
    assert private_cache_folder() is None
    temporary.chmod(0o1777)
    assert private_cache_folder() == folder
    folder.rename(temporary / "firstlight-kernels-54321")
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert private_cache_folder() is None
