"""Debug information that the real dwz has compressed gives the answers of the original."""
import re
import shutil

import pytest
from harness import KTINSPECT, ktinspect, must, rows

SCRIPT = ["-c", "bt --all --locals; type struct kt_regs; type enum kt_error; print demo_counter; print KT_EINVAL"]
SHARED = "usr/lib/debug/.dwz/kernel.debug"


@pytest.fixture
def alone(tmp_path, core):
    (tmp_path / "cores").mkdir()
    return shutil.copy(core, tmp_path / "cores")


def share(tmp_path, image, *options):
    """As SUSE's packages are laid out. Two copies of an image share nearly everything."""
    tree = tmp_path / "tree"
    for folder in ("boot", "usr/lib/debug/boot", "usr/lib/debug/.dwz"):
        (tree / folder).mkdir(parents=True)
    debug = tree / "usr/lib/debug/boot/vmlinux.debug"
    must("objcopy", "--only-keep-debug", image, debug)
    must("dwz", "-m", tree / SHARED, *options, debug, shutil.copy(debug, tmp_path / "twin"))
    must("objcopy", "--strip-all", image, tree / "boot/vmlinux")
    return tree


@pytest.mark.parametrize("options", [["-r"], ["-M", f"/{SHARED}"]], ids=["relative", "absolute"])
def test_a_shared_file_is_read(tmp_path, image, alone, options):
    tree, whole = share(tmp_path, image, *options), rows("-k", image, alone, *SCRIPT)
    assert rows("-k", tree, alone, *SCRIPT) == whole
    must("tar", "-C", tree, "-cf", tmp_path / "package.tar", ".")
    shutil.rmtree(tree)
    assert rows("-k", tmp_path / "package.tar", alone, *SCRIPT) == whole


def test_dwarf_5s_form_of_a_shared_file_is_named(tmp_path, image, alone):
    assert "dwz --dwarf-5" in ktinspect("-k", share(tmp_path, image, "-r", "--dwarf-5"), alone, "bt").stderr


def test_partial_units_within_one_file_are_read(tmp_path, image, alone):
    must("dwz", image, "-o", tmp_path / "kernel")
    assert "DW_TAG_partial_unit" in must("readelf", "--debug-dump=abbrev", tmp_path / "kernel")
    assert rows("-k", tmp_path / "kernel", alone, *SCRIPT) == rows("-k", image, alone, *SCRIPT)


def test_a_shared_file_is_found_by_its_build_id_and_never_by_its_name_alone(tmp_path, image, alone, monkeypatch):
    tree = share(tmp_path, image, "-r")
    content, build_id = (tree / SHARED).read_bytes(), re.search(r"Build ID: (\w+)", must("readelf", "-n", tree / SHARED))[1]
    (tree / SHARED).write_bytes(content.replace(bytes.fromhex(build_id), bytes(20)))
    done = ktinspect("-k", tree, alone, "bt")
    assert build_id in done.stderr and "kernel.debug" in done.stderr and ".c:" not in done.stdout
    by_id = f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    for place in (tree / by_id, tmp_path / f"cache/{build_id}/debuginfo"):
        place.parent.mkdir(parents=True)
        place.write_bytes(content)
        assert must(KTINSPECT, "-k", tree, alone, "bt") == must(KTINSPECT, "-k", image, alone, "bt")
        place.unlink()
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_URLS", f"file://{tmp_path}/none")
