"""The project as `make install` leaves it, and programs that are built against that."""
import os

from harness import ROOT, must

PROGRAMS = ROOT / "tests/programs"


def install(folder):
    """By way of DESTDIR, as a package would be."""
    prefix = folder / "prefix"
    must("make", "-s", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}", "--assume-old=all", "install",
         f"PREFIX={prefix}", f"DESTDIR={folder}/stage")
    (folder / "stage" / prefix.relative_to("/")).rename(prefix)
    return prefix


def build(prefix, output, compiler, source, *options):
    flags = must("pkg-config", "--cflags", "--libs", "kt", env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    must(compiler, "-Wall", "-Wextra", "-Werror", *options, source, *flags.split(), "-o", output)
    return output
