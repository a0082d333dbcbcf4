import asyncio
import io
import subprocess

import pytest
from audit.building import GCC, Link, compiled, kinds, package
from rattler.index import index_fs

from feedwright.auditing import Expected, audit
from feedwright.auditing.formats import read_binary
from feedwright.system.channels import Channels, local_record

MAIN = "int main(void) { return 0; }"


def library(name, *needs):
    return {f"lib/{name}": compiled(name, needs=needs)}


def whitelist(*patterns):
    return {"info/recipe/meta.yaml": f"build:\n  missing_dso_whitelist: {list(patterns)}\n"}


def test_a_sound_package_has_no_findings(judged, make):
    core = make("core", library("libcore.so.1"))
    program = compiled("tool", source=MAIN, needs=("libcore.so.1",), rpath="$ORIGIN/../lib")
    assert judged({**library("liba.so", "libcore.so.1"), "bin/tool": program}, core, depends=["core"]) == []


def test_a_missing_library_is_named_with_the_package_that_would_provide_it(judged, make):
    [found] = judged(library("libtorch_cuda.so", "libcufile.so.0"))
    assert (found.rule, found.severity) == ("missing-library", "error")
    assert "libcufile.so.0" in found.message
    assert found.fix == "add libcufile to the run requirements"
    [found] = judged(library("liba.so", "libcore.so.1"), make("forgotten", library("libcore.so.1")))
    assert found.fix == "add forgotten to the run requirements"
    recipe = {"info/recipe/meta.yaml": "requirements:\n  host:\n    - libpng 1.6.50 h0_0\n"}
    [found] = judged(library("liba.so", "libpng16.so.16") | recipe)
    assert found.fix == "add libpng to the run requirements"


def test_desktop_libraries_may_come_from_the_system(judged):
    assert kinds(judged(library("libtk.so", "libX11.so.6"))) == ["warning[missing-library]"]


def test_a_link_stub_provides_nothing(judged, make):
    stubs = make("stubs", {"lib/stubs/libx.so": compiled("libx.so")})
    assert kinds(judged(library("liba.so", "libx.so"), stubs, depends=["stubs"])) == ["error[missing-library]"]


@pytest.mark.parametrize(
    "recipe",
    [
        whitelist("*/libx.so.*"),
        whitelist("$RPATH/libx.so.1"),
        {"info/recipe/rendered_recipe.yaml": "recipe: {build: {dynamic_linking: {missing_dso_allowlist: ['libx*']}}}"},
    ],
)
def test_the_recipes_whitelist_is_honoured(judged, recipe):
    [found] = judged(library("liba.so", "libx.so.1", "liby.so.1") | recipe)
    assert "liby.so.1" in found.message


def test_the_driver_may_be_needed_only_by_what_is_loaded_late(judged):
    late = library("libcaffe2_nvrtc.so", "libcuda.so.1")
    assert judged(late | library("libtorch_cuda.so")) == []
    late |= whitelist("*/libcuda.so.*")
    for core in (library("libtorch_cuda.so", "libcuda.so.1"), library("libtorch_cuda.so", "libcaffe2_nvrtc.so")):
        assert kinds(judged(late | core, depends=["__cuda"])) == ["error[driver-needed-on-import]"]


def test_only_the_run_dependencies_count_in_a_solved_environment(make):
    solved = [local_record(make("core", library("libcore.so.1")))]
    files = library("liba.so", "libcore.so.1")
    assert audit([make("a", files, depends=["core"])], dependencies=solved) == []
    assert kinds(audit([make("b", files)], dependencies=solved)) == ["error[missing-library]"]


def test_dependencies_are_solved_from_the_channel(make):
    files = library("liba.so", "libz.so.1")
    assert audit([make("a", files, depends=["libzlib >=1.3,<2.0a0"])]) == []
    [found] = audit([make("b", files, depends=["libuv >=1.40,<2.0a0"])])[1:]
    assert (found.rule, found.message[-5:]) == ("unused-dependency", "libuv")
    assert audit([make("c", files, depends=["libzlib"])], dependencies=Channels().solve(["libzlib"])) == []


def test_what_the_channel_cannot_supply_gives_one_warning_and_no_error(make):
    files = library("liba.so", "libx.so.1") | {"lib/link": Link("libx.so.1")}
    [found] = audit([make("a", files, depends=["libzlib >=999"])])
    assert (found.rule, found.severity) == ("dependencies-unknown", "warning")
    assert "libzlib" in found.message


def test_a_builds_output_folder_serves_as_a_channel(tmp_path):
    package(tmp_path / "linux-64", "core", library("libcore.so.1"))
    made = package(tmp_path / "linux-64", "a", library("liba.so", "libcore.so.1"), depends=["core"])
    asyncio.run(index_fs(tmp_path))
    assert audit([made]) == []


def test_executable_stack(judged):
    assert kinds(judged({"lib/liba.so": compiled("liba.so", "-Wl,-z,execstack")})) == ["error[executable-stack]"]
    assert judged({"bin/tool": compiled("tool", "-Wl,-z,execstack", source=MAIN)}) == []


def test_the_glibc_floor_holds(judged):
    source = "int getentropy(void *, unsigned long); int f(char *b) { return getentropy(b, 1); }"
    files = {"lib/liba.so": compiled("liba.so", source=source)}
    [found] = judged(files, depends=["__glibc >=2.17,<3.0.a0"])
    assert (found.rule, found.severity) == ("glibc-floor", "error")
    assert found.message.startswith("glibc 2.25 is needed")
    assert judged(files, depends=["__glibc >=2.28,<3.0.a0"]) == []
    assert kinds(judged(files)) == ["warning[glibc-floor]"]


def test_an_absolute_run_path_is_an_error_when_it_is_relied_on(judged):
    absolute = "/build/lib"
    assert kinds(judged({"lib/liba.so": compiled("liba.so", rpath=absolute)})) == ["warning[absolute-run-path]"]
    files = {"lib/liba.so": compiled("liba.so", needs=("libb.so",), rpath=absolute), **library("libb.so")}
    assert kinds(judged(files)) == ["error[absolute-run-path]", "warning[unreachable-library]"]
    assert judged(files, placeholders={"lib/liba.so": "/build"}) == []


def test_a_program_must_reach_its_libraries(judged):
    files = {"bin/tool": compiled("tool", source=MAIN, needs=("libb.so",)), **library("libb.so")}
    assert kinds(judged(files)) == ["error[unreachable-library]"]


def test_a_file_for_another_processor(judged):
    assert kinds(judged(library("liba.so"), subdir="linux-aarch64")) == ["error[wrong-architecture]"]


def test_a_damaged_library_is_reported(judged):
    assert kinds(judged({"lib/liba.so": compiled("liba.so")[:300]})) == ["warning[unreadable-binary]"]


def test_split_debugging_symbols_are_not_a_library(tmp_path):
    (file := tmp_path / "liba.so").write_bytes(compiled("liba.so", "-g", needs=("libb.so",)))
    assert "libb.so" in read_binary(io.BytesIO(file.read_bytes())).needed
    subprocess.run([next(GCC.ensure().glob("bin/*-objcopy")), "--only-keep-debug", file], check=True)
    assert read_binary(io.BytesIO(file.read_bytes())) is None


def test_a_bundled_openmp_runtime_beside_a_dependency_on_one(judged, make):
    runtime = make("llvm-openmp", library("libomp.so") | {"lib/libgomp.so.1": Link("libomp.so")})
    user = library("liba.so", "libomp.so", "libgomp.so.1")
    assert judged(user, runtime, depends=["llvm-openmp"]) == []
    bundled = library("libgomp-a34b3233.so.1")
    assert kinds(judged(user | bundled, runtime, depends=["llvm-openmp"])) == ["error[bundled-openmp]"]
    assert judged(bundled) == []


@pytest.fixture
def blas(make):
    """As on conda-forge, the interface brings an implementation along, so its library is there until a swap."""
    libraries = library("libopenblas.so.0") | library("libmkl_core.so.3")
    return make("libblas", {"lib/libblas.so.3": Link("libopenblas.so.0")} | libraries, build="0_mkl")


def test_a_library_tied_to_openblas_while_any_blas_is_allowed(judged, blas):
    assert kinds(judged(library("liba.so", "libopenblas.so.0"), blas, depends=["libblas"])) == ["error[blas-tied]"]
    assert judged(library("liba.so", "libblas.so.3"), blas, depends=["libblas"]) == []
    assert judged(library("liba.so", "libmkl_core.so.3"), blas, depends=["libblas * *mkl"]) == []


@pytest.mark.parametrize(
    ("flavour", "needs", "errors"),
    [
        ("generic", ["libblas.so.3"], 0),
        ("generic", ["libblas.so.3", "libmkl_core.so.3"], 1),
        ("generic", [], 1),
        ("mkl", ["libmkl_core.so.3"], 0),
        ("mkl", ["libblas.so.3"], 2),
    ],
)
def test_the_cores_linkage_fits_its_flavour(judged, blas, flavour, needs, errors):
    files, depends = library("libtorch_cpu.so", *needs), ["libblas * *mkl"]
    by_build = judged(files, blas, name="libtorch", build=f"cpu_{flavour}_h0_0", depends=depends)
    by_project = judged(files, blas, expected=Expected(blas=flavour), depends=depends)
    assert kinds(by_build) == kinds(by_project) == ["error[blas-flavour]"] * errors


def test_a_library_that_is_only_named_like_pytorchs_is_judged_so_if_its_recipe_asks(judged):
    files = library("libmy_torch_cuda.so", "libcuda.so.1")
    assert "error[driver-needed-on-import]" not in kinds(judged(files))
    asking = files | {"info/recipe/meta.yaml": "extra:\n  feedwright-profile: pytorch\n"}
    assert "error[driver-needed-on-import]" in kinds(judged(asking))
