"""What `make install` and `make deb` leave behind, used as another project would use it."""
import json
import os
import re
import shlex
import shutil
import sys

import pytest

from helptext import commands, options
from support import BUILD, ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

EXAMPLES = ROOT / "examples"
WARNINGS = ("-Wall", "-Wextra", "-Werror")
HEADER = (ROOT / "include/tally.h").read_text()
FUNCTIONS = set(re.findall(r"^TALLY_API [^(]*\b(tally_\w+)\(", HEADER, re.M))
VERSION = re.search(r"\bversion: '(.*)'", (ROOT / "meson.build").read_text())[1]


def output(*argv, **options):
    result = run(*argv, timeout=900, **options)
    assert result.status == 0, result.out + result.err
    return result.out


def make(target, build, *variables):
    # Under `make test`, the outer make's variables would reach this one.
    output("make", "-C", ROOT, target, f"BUILD={build}", *variables, env={"MAKEFLAGS": ""})


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """The tests' own build, which saves compiling again. `make deb` looks for it in BUILD/deb."""
    path = tmp_path_factory.mktemp("build") / "deb"
    path.symlink_to(BUILD / "test")
    return path


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install", build, f"PREFIX={path}")
    return path


@pytest.fixture(scope="module")
def staged(build, prefix, tmp_path_factory):
    """A DESTDIR, and the PREFIX that was given with it."""
    top = tmp_path_factory.mktemp("staged")
    make("install", build, f"PREFIX={top}/final", f"DESTDIR={top}/stage")
    return top / "stage", top / "final"


def pkg_config(prefix, *options):
    return shlex.split(output("pkg-config", *options, "tally",
                              env={"PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")}))


def build_example(prefix, folder, source, *flags):
    compiler = ("c++", "-std=c++17") if source.endswith(".cpp") else ("cc",)
    flags = flags or pkg_config(prefix, "--cflags", "--libs")
    output(*compiler, "-O2", *WARNINGS, EXAMPLES / source, "-o", folder / "example", *flags)
    return folder / "example"


def run_installed(prefix, *argv, **variables):
    return output(*argv, env={"LD_LIBRARY_PATH": str(prefix / "lib"), **variables})


def figures(text):
    """Each line's second word by its first, without the `:u` that an ordinary user gets."""
    return {line.split()[0].removesuffix(":u"): line.split()[1] for line in text.splitlines()}


def needed(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", path))


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_the_default_options_configure_and_plan_every_product(tmp_path):
    """The tests' build differs from this one only by -Dtests and -Dwerror."""
    output("meson", "setup", tmp_path, ROOT)
    steps = output("ninja", "-C", tmp_path, "-t", "commands")
    for product in ("tally", f"libtally.so.{VERSION}", "libtally.a"):
        assert re.search(rf" {re.escape(product)} ", steps), product


def test_the_installed_files(prefix):
    assert {name for name in files_under(prefix) if not name.startswith("share/man/")} == {
        "bin/tally", "include/tally.h", "lib/libtally.a", "lib/libtally.so", "lib/libtally.so.0",
        f"lib/libtally.so.{VERSION}", "lib/pkgconfig/tally.pc",
        "lib/tally/papi/libpapi.so", "lib/tally/papi/libpapi.so.7.0",
        "lib/cmake/tally/tallyConfig.cmake", "lib/cmake/tally/tallyConfigVersion.cmake",
        "lib/systemd/system/tally.service", "share/tally/daemonset.yaml", "share/tally/rules.yml",
        "share/bash-completion/completions/tally", "share/zsh/site-functions/_tally"}


def test_destdir_holds_everything_and_is_named_nowhere(prefix, staged):
    stage, final = staged
    inside = stage / final.relative_to("/")
    assert not final.exists()
    assert files_under(stage) == {str(final.relative_to("/") / n) for n in files_under(prefix)}
    assert pkg_config(inside, "--variable=prefix") == [str(final)]
    for name in files_under(inside):
        assert (inside / name).resolve().is_relative_to(inside), name
        assert bytes(stage) not in (inside / name).read_bytes(), name


def test_the_installed_command_counts(prefix):
    assert output(prefix / "bin/tally", "--version") == f"tally {VERSION}\n"
    result = run(prefix / "bin/tally", "stat", "--format", "json", "-e", "page-faults:u",
                 "sh", "-c", "exit 7")
    assert result.status == 7
    assert result.values["page-faults:u"] > 0


def test_the_shared_library_exports_the_header_under_versions(prefix):
    lines = output("nm", "-D", "--defined-only", prefix / "lib/libtally.so").splitlines()
    symbols = [line.split()[2].partition("@@") for line in lines if line.split()[1] != "A"]
    assert {name for name, _, _ in symbols} == FUNCTIONS
    assert all(re.fullmatch(r"TALLY_\d+\.\d+", version) for _, _, version in symbols)


def test_the_archive_exports_only_the_header(prefix):
    lines = output("nm", "-A", "-g", "--defined-only", prefix / "lib/libtally.a").splitlines()
    assert {line.split()[-1] for line in lines} == FUNCTIONS


def test_an_archive_is_sealed_under_link_time_optimisation(tmp_path):
    (tmp_path / "inner.c").write_text("int inner(void) { return 1; }")
    (tmp_path / "outer.c").write_text(
        'int inner(void); __attribute__((visibility("default"))) int out(void) { return inner(); }')
    output("gcc", "-flto", "-fPIC", "-fvisibility=hidden", "-c", "inner.c", "outer.c", cwd=tmp_path)
    output("ar", "rcs", "in.a", "inner.o", "outer.o", cwd=tmp_path)
    output(ROOT / "scripts/seal-archive", "in.a", "out.a", "objcopy", "ar", "gcc", cwd=tmp_path)
    lines = output("nm", "-A", "-g", "--defined-only", tmp_path / "out.a").splitlines()
    assert [line.split()[-1] for line in lines] == ["out"]


def test_the_shared_library_has_a_soname_and_loads_only_libc(prefix):
    library = prefix / "lib/libtally.so"
    dynamic = output("readelf", "-d", library)
    assert re.findall(r"\(SONAME\).*\[(.*)\]", dynamic) == ["libtally.so.0"]
    assert "RUNPATH" not in dynamic and "RPATH" not in dynamic
    assert [name for name in needed(library) if not name.startswith("ld-")] == ["libc.so.6"]


def counts_in_papis_place(prefix):
    """Whether Debian's own tool loads the installed library, and counts its 64 or so faults."""
    printed = output("papi_command_line", "perf::PAGE-FAULTS", "page-faults:u",
                     env={"LD_LIBRARY_PATH": str(prefix / "lib/tally/papi")})
    counts = re.findall(r"^\S+ : \s*(\d+)", printed, re.M)
    return len(counts) == 2 and counts[0] == counts[1] != "0"


def test_the_library_for_papis_clients_has_debians_soname(prefix):
    dynamic = output("readelf", "-d", prefix / "lib/tally/papi/libpapi.so")
    soname, = re.findall(r"\(SONAME\).*\[(.*)\]", dynamic)
    assert soname in needed(shutil.which("papi_avail"))
    assert "RUNPATH" not in dynamic and "RPATH" not in dynamic
    assert counts_in_papis_place(prefix)
    assert "lib/tally/papi" in manual(prefix, 7, "tally-papi")


def test_pkg_config_names_the_prefix(prefix):
    assert pkg_config(prefix, "--modversion") == [VERSION]
    assert pkg_config(prefix, "--cflags", "--libs") == [
        f"-I{prefix}/include", f"-L{prefix}/lib", "-ltally"]


@pytest.mark.parametrize("define", ["-UTALLY_DISABLE", "-DTALLY_DISABLE"])
@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++17"])
def test_the_header_compiles_cleanly(prefix, compiler, define):
    output(*compiler.split(), define, "-pedantic", "-O2", *WARNINGS, "-Wshadow", "-Wundef",
           f"-I{prefix}/include", "-c", "-o", os.devnull, "-", input=b"""
        #include <tally.h>
        int main(void)
        {
            TALLY_REGION("outer");
            TALLY_REGION("inner");
            tally_region_begin("plain");
            tally_region_end("plain");
            return tally_region_report(NULL, NULL);
        }
        """)


def test_the_counters_example(prefix, tmp_path):
    program = build_example(prefix, tmp_path, "counters.c")
    assert "libtally.so.0" in needed(program)
    assert figures(run_installed(prefix, program))["page-faults"] == "1000"


def test_a_wholly_static_program(prefix, tmp_path):
    program = build_example(prefix, tmp_path, "counters.c", "-static",
                            *pkg_config(prefix, "--static", "--cflags", "--libs"))
    assert needed(program) == []
    assert figures(output(program))["page-faults"] == "1000"


def test_the_regions_example(prefix, tmp_path):
    run_installed(prefix, build_example(prefix, tmp_path, "regions.c"),
                  TALLY_EVENTS="page-faults", TALLY_OUTPUT=str(tmp_path / "report"))
    regions = {r["name"]: r for r in json.loads((tmp_path / "report").read_text())["regions"]}
    assert {name: region["calls"] for name, region in regions.items()} == {"load": 1, "fill": 3}
    assert regions["fill"]["counters"][0]["value"] == 3000
    # The first call of a libc function may fault its code in.
    assert 500 <= regions["load"]["counters"][0]["exclusive"] <= 505
    assert 3500 <= regions["load"]["counters"][0]["value"] <= 3505


def test_the_sampling_example(prefix, tmp_path):
    printed = run_installed(prefix, build_example(prefix, tmp_path, "sampling.c"))
    assert figures(printed) == {"small": "100", "large": "300", "lost": "0"}


def test_the_cpp_example(prefix, tmp_path):
    printed = run_installed(prefix, build_example(prefix, tmp_path, "guard.cpp"),
                            TALLY_OUTPUT=str(tmp_path / "report"))
    assert printed == "page-faults 1000\nrefused 1\nrefused 3\n"
    regions = json.loads((tmp_path / "report").read_text())["regions"]
    assert [(region["name"], region["calls"]) for region in regions] == [("request", 4)]


def test_the_python_example(prefix):
    printed = run_installed(prefix, sys.executable, EXAMPLES / "counters.py")
    assert 1000 <= int(figures(printed)["page-faults"]) <= 1010  # the interpreter adds its own
    typo = run(sys.executable, EXAMPLES / "counters.py", "page-fualts",
               env={"LD_LIBRARY_PATH": str(prefix / "lib")})
    assert typo.status == 1 and "did you mean 'page-faults'" in typo.err


@pytest.mark.parametrize("language", ["c", "c++"])
def test_disabled_regions_need_no_library(prefix, tmp_path, language):
    program = tmp_path / "regions"
    output("cc", "-x", language, "-DTALLY_DISABLE", *WARNINGS, f"-I{prefix}/include",
           EXAMPLES / "regions.c", "-o", program)
    result = run(program)
    assert (result.status, result.err) == (0, "")


def configure_cmake(prefix, folder, version):
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(user C)
        find_package(tally {version} REQUIRED PATHS {prefix} NO_DEFAULT_PATH)
        foreach(target tally static)
          add_executable(with-${{target}} {EXAMPLES}/counters.c)
          target_link_libraries(with-${{target}} tally::${{target}})
        endforeach()
        """)
    return run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build")


def test_the_cmake_package_works_after_a_move(staged, tmp_path):
    stage, final = staged
    configured = configure_cmake(stage / final.relative_to("/"), tmp_path, "0.1")
    assert configured.status == 0, configured.err
    output("cmake", "--build", tmp_path / "build")
    for name, shared in (("with-tally", True), ("with-static", False)):
        program = tmp_path / "build" / name
        assert ("libtally.so.0" in needed(program)) == shared
        assert figures(output(program))["page-faults"] == "1000"


def test_the_cmake_package_refuses_a_later_version(prefix, tmp_path):
    configured = configure_cmake(prefix, tmp_path, "999")
    assert configured.status != 0 and f"version: {VERSION}" in configured.err


def test_a_meson_subproject_needs_no_other_library(tmp_path):
    shutil.copytree(ROOT, tmp_path / "subprojects/tally",
                    ignore=shutil.ignore_patterns(".*", "build", "tests"))
    (tmp_path / "meson.build").write_text(f"""
        project('user', 'c', default_options: ['c_std=c99', 'buildtype=plain'])
        executable('user', '{EXAMPLES}/counters.c', c_args: '-D_DEFAULT_SOURCE',
                   dependencies: dependency('tally'))
        """)
    # Meson would prefer an installed tally, which it also finds through CMake.
    output("meson", "setup", "--force-fallback-for=tally", tmp_path / "build", tmp_path,
           env={"PKG_CONFIG_LIBDIR": os.devnull, "PKG_CONFIG_PATH": ""})
    output("ninja", "-C", tmp_path / "build", "user")
    assert f"=> {tmp_path}/build/subprojects/tally/" in output("ldd", tmp_path / "build/user")
    assert figures(output(tmp_path / "build/user"))["page-faults"] == "1000"


def manual(prefix, section, name):
    """The page as a reader sees it, which must format without a warning."""
    result = run("man", "--warnings", "--nh", "-M", prefix / "share/man", section, name,
                 env={"MANWIDTH": "200"})
    assert (result.status, result.err) == (0, ""), name
    return result.out


def test_every_function_has_its_prototype_in_a_man_page(prefix):
    def squeezed(text):
        return re.sub(r"\s", "", text)

    overview = manual(prefix, 3, "libtally")
    prototypes = re.findall(r"^TALLY_API ([^(]*\b(tally_\w+)\([^;]*;)", HEADER, re.M)
    assert len(prototypes) == len(FUNCTIONS) > 0
    for prototype, name in prototypes:
        assert squeezed(prototype) in squeezed(manual(prefix, 3, name))
        assert name in overview


def test_every_command_has_a_man_page_with_its_options(prefix):
    assert "stat" in commands()
    for command in commands():
        page = manual(prefix, 1, f"tally-{command}")
        assert f"tally-{command}" in page
        # explain takes the options of stat, and refers to its page.
        page += manual(prefix, 1, "tally-stat") if command == "explain" else ""
        assert [long for _, long in options(command)
                if not re.search(rf"{long}(?![a-z-])", page)] == [], command
        assert f"tally-{command}(1)" in manual(prefix, 1, "tally")


def test_the_man_page_of_stat_has_every_option(prefix):
    page = manual(prefix, 1, "tally-stat")
    assert len(options("stat")) > 40
    for short, long in options("stat"):
        assert re.search(rf"^ +{short}{long}(?![a-z-])", page, re.M), long


@pytest.fixture(scope="module")
def package(build, staged):
    if not shutil.which("dpkg-deb"):
        pytest.skip("needs dpkg")
    make("deb", build.parent)
    assert not (build.parent / "build.ninja").exists()
    found, = build.parent.glob(f"tally_{VERSION}_*.deb")
    return found


@pytest.fixture(scope="module")
def unpacked(package, tmp_path_factory):
    top = tmp_path_factory.mktemp("unpacked")
    output("dpkg-deb", "--raw-extract", package, top / "root")
    return top / "root"


def test_the_package_runs_where_it_is_unpacked(unpacked, tmp_path):
    command = unpacked / "usr/bin/tally"
    output(command, "record", "-e", "page-faults", "-c", 1, "true", cwd=tmp_path)
    assert output(command, "report", "--format", "folded", cwd=tmp_path).startswith("true;")
    libdir, = (path.parent for path in unpacked.glob("usr/lib/*/pkgconfig"))
    flags = output("pkg-config", "--cflags", "--libs", "tally",
                   env={"PKG_CONFIG_LIBDIR": str(libdir / "pkgconfig"),
                        "PKG_CONFIG_SYSROOT_DIR": str(unpacked)})
    program = build_example(unpacked, tmp_path, "counters.c", *shlex.split(flags))
    assert figures(output(program, env={"LD_LIBRARY_PATH": str(libdir)}))["page-faults"] == "1000"
    assert counts_in_papis_place(unpacked / "usr")
    assert configure_cmake(unpacked / "usr", tmp_path, VERSION).status == 0
    assert "tally_region_end" in manual(unpacked / "usr", 3, "tally_region_end")


def test_the_package_holds_all_that_is_installed_and_the_documents(prefix, unpacked):
    def names(folder):
        return {os.path.basename(name).removesuffix(".gz") for name in files_under(folder)}

    assert names(prefix) <= names(unpacked)
    unit = (unpacked / "usr/lib/systemd/system/tally.service").read_text()
    assert "ExecStart=/usr/bin/tally serve" in unit
    assert (unpacked / "usr/share/zsh/vendor-completions/_tally").exists()
    assert files_under(ROOT / "docs") == files_under(unpacked / "usr/share/doc/tally/docs")
    assert "elfutils" in (unpacked / "usr/share/doc/tally/copyright").read_text()
    output("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=unpacked)


def test_the_package_is_roots_and_tells_nothing_of_its_build(package, unpacked, build):
    for line in output("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|lrwxrwxrwx) root/root ", line), line
    for name in files_under(unpacked):
        content = (unpacked / name).read_bytes()
        for path in build, build.resolve(), ROOT / "src":
            assert bytes(path) not in content, name
        if content.startswith((b"\x7fELF", b"!<arch>")):
            assert ".debug_info" not in output("readelf", "--sections", "-W", unpacked / name)


def test_the_package_depends_on_what_it_loads(package, unpacked):
    assert {name.split(".")[0] for name in needed(unpacked / "usr/bin/tally")
            if not name.startswith("ld-")} <= {"libc", "libm"}
    assert re.fullmatch(r"libc6 \(>= [\d.]+\), libjansson4 \(>= [\d.]+\), "
                        r"binutils-x86-64-linux-gnu, binutils-aarch64-linux-gnu\n",
                        output("dpkg-deb", "-f", package, "Depends"))
