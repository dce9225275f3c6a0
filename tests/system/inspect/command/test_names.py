"""C++ and Rust names, wherever one is shown or typed."""
import pytest
from harness import ROOT, functions, gdb, ktinspect, must, row, rows, value

SOURCE = ROOT / "tests/programs/scoped.cc"


@pytest.fixture(scope="module", params=["g++", "clang++"])
def crash(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoped")
    must(request.param, "-g", SOURCE, "-o", folder / "scoped")
    gdb(folder / "scoped", commands=["run", f"gcore {folder}/core"])
    return folder / "core"


def test_a_backtrace_has_whole_names_for_inlined_frames_too(crash):
    assert functions(row(crash, "bt"))[:3] == ["net::poke(int*)", "net::tcp::Socket::close(int*) const", "main"]
    for name in ("net::tcp::Socket::close", "net::poke(int*)", "net::tcp::*", "_ZN3net4pokeEPi"):
        assert rows(crash, "bt", "--function", name) == rows(crash, "bt")
    assert rows(crash, "bt", "--function", "net::tcp") == []


def test_print_takes_a_name_with_its_scopes(crash):
    names = ["retries", "net::retries", "::net::tcp::retries", "net::tcp::listener.port", "net::tcp::Socket::opened",
             "net::hidden", "2*net::retries", "_ZN3net7retriesE"]
    assert [value(crash, name) for name in names] == [6, 4, 3, 443, 7, 5, 8, 4]
    assert "no symbol net::udp::retries" in ktinspect(crash, "print", "net::udp::retries").stderr


def test_a_type_is_named_with_its_scopes(crash):
    sizes = {"net::tcp::Socket": 4, "struct net::Socket": 16, "net::tcp::Timer": 8, "net::tcp::Timer::Tick": 2}
    assert {name: row(crash, "type", name)["size"] for name in sizes} == sizes
    assert value(crash, "((net::tcp::Timer::Tick *)&net::tcp::timer)->count") == 9
    assert value(crash, "(int)net::tcp::State::open") == 5
    assert "no struct Socket" in ktinspect(crash, "type", "struct Socket").stderr


def test_sym_takes_scopes_and_patterns_and_lists_each_overload(crash):
    assert [found["name"] for found in rows(crash, "sym", "net::twice")] == ["net::twice(int)", "net::twice(long)"]
    assert {found["name"] for found in rows(crash, "sym", "net::*retries")} == {"net::retries", "net::tcp::retries"}
    assert row(crash, "sym", "net::tcp::Socket::close+1")["name"] == "net::tcp::Socket::close(int*) const"
    assert row(crash, "sym", "_ZN3net5twiceEl")["name"] == "net::twice(long)"


@pytest.mark.parametrize("symbol, shown, typed", [
    ("_ZN4demo4null5derefEPv", "demo::null::deref(void*)", "demo::null::deref"),
    ("_ZN4demo4null5deref17h0123456789abcdefE", "demo::null::deref", "demo::null::deref"),
    ("_ZN47_$LT$demo..Disk$u20$as$u20$core..ops..Drop1$GT$4drop17h0123456789abcdefE.llvm.12",
     "<demo::Disk as core::ops::Drop1>::drop.llvm.12", "*::drop.*"),
    ("_RNvNtCs1234_4demo4null5deref", "demo::null::deref", "demo::null::deref"),
])
def test_a_kernels_names_are_demangled_in_its_core_and_in_its_log(tmp_path, image, core, console, symbol, shown, typed):
    must("objcopy", "--redefine-sym", f"demo_null_deref={symbol}", image, tmp_path / "image")
    for target in (core, console):
        assert functions(row("-k", tmp_path / "image", target, "panic"))[0] == shown
    found = row("-k", tmp_path / "image", core, "sym", typed)
    assert found["name"] == shown and shown in ktinspect("-k", tmp_path / "image", core, "whatis", found["address"]).stdout
