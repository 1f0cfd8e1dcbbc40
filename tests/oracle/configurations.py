"""The programs that the oracle steps through: how each is built, traced and judged."""
import dataclasses
import functools
import pathlib
import re
import shutil

import described
from judge import SCRIPT_OPTIONS, judge
from support import ROOT, in_guest, program, run, tally

HERE = pathlib.Path(__file__).resolve().parent
RUSTC = "/usr/bin/rustc"  # Debian's, and not whichever rustup has chosen
EVERY_STEP = 10**9
FP = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
NO_FP = "-fomit-frame-pointer"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@dataclasses.dataclass(frozen=True)
class Configuration:
    target: str
    language: str  # gcc, clang, rust or assembly
    variant: str
    flags: str
    link_flags: str = "-Wl,-z,now"
    linker_steps: int = 0  # how much of the dynamic linker's start-up is stepped through
    copy_bytes: int = 8192  # perf's default
    caches_vdso: bool = True

    @property
    def name(self):
        return f"{self.target}-{self.language}-{self.variant}"

    @property
    def is_in_guest(self):
        return self.target.startswith("arm64")


def of_target(target):
    for language in "gcc", "clang":
        for variant, flags in {"tables": NO_FP, "tables+fp": FP, "fp": f"{FP} {NO_TABLES}",
                               "neither": f"{NO_FP} {NO_TABLES}"}.items():
            # Lazy binding doubles the steps, and is the same in every variant.
            yield Configuration(target, language, variant, f"-O2 {flags}",
                                "-Wl,-z,lazy" if variant == "tables" else "-Wl,-z,now")
    for variant, flags in {"tables": f"-DRULES {NO_FP}", "tables+fp": f"-DRULES {FP}", "fp": FP,
                           "neither": NO_FP, "empty_tables": f"-DENTRIES {NO_FP}"}.items():
        yield Configuration(target, "assembly", variant, f"-O2 {flags}")
    yield Configuration(target, "gcc", "static", "-O2", "-static")
    yield Configuration(target, "gcc", "O0+linker", "-O0",
                        linker_steps=5000 if target.startswith("arm64") else EVERY_STEP)


CONFIGURATIONS = [
    *of_target("x86_64"),
    Configuration("x86_64", "gcc", "debug_frame", f"-O2 -g {NO_FP} {NO_TABLES}"),
    Configuration("x86_64", "gcc", "short_copy", "-O2", copy_bytes=256),
    Configuration("x86_64", "rust", "tables", "-O"),
    Configuration("x86_64", "rust", "tables+fp", "-O -Cforce-frame-pointers=yes"),
    *of_target("x86_64_musl"),
    *of_target("i386"),
    Configuration("i386", "gcc", "no_vdso", "-O2", caches_vdso=False),
    *of_target("arm64"),
]


def checked(*argv):
    result = run(*argv)
    assert result.status == 0, result.err
    return result.out


@functools.lru_cache(maxsize=None)
def sysroot():
    return checked(ROOT / "tests/guest/guest-run", "--sysroot").strip()


def driver(target, language):
    """The command that compiles and links C. clang links with lld, whose PLT has no rules."""
    clang = ["clang", "-fuse-ld=lld", "-Qunused-arguments"]
    if target == "arm64":
        command = ([*clang, "--target=aarch64-linux-gnu"] if language == "clang"
                   else ["aarch64-linux-gnu-gcc"])
        return [*command, f"--sysroot={sysroot()}"]
    if target == "x86_64_musl":
        return ([*clang, "-nostdlibinc", "-isystem", "/usr/include/x86_64-linux-musl"]
                if language == "clang" else ["musl-gcc"])
    return [*(clang if language == "clang" else ["gcc"]), "-m32" if target == "i386" else "-m64"]


def build(configuration, folder):
    target, language = configuration.target, configuration.language
    path, flags = folder / configuration.name, configuration.flags.split()
    if language == "rust":
        checked(RUSTC, "--edition=2021", *flags, "-o", path, HERE / "shapes.rs")
        return path
    sources = [HERE / name for name in
               (["routines.c", "routines.S"] if language == "assembly" else ["shapes.c"])]
    if (target, language) == ("x86_64_musl", "clang"):  # Debian wraps only gcc for musl
        checked(*driver(target, language), *flags, "-c", "-o", f"{path}.o", *sources)
        language, sources = "gcc", [f"{path}.o"]
    checked(*driver(target, language), *flags, *configuration.link_flags.split(), "-pthread",
            "-o", path, *sources)
    return path


def rules_in(locate, has_vdso=True):
    """All of the vDSO counts as described, if tally can have it."""
    return lambda path, offset: (has_vdso if path == "[vdso]"
                                 else described.has_rule(locate(path), offset))


def cache_vdso(copy, cache):
    """Stores it as perf does. tally has no other way to get a 32-bit vDSO for perf's files."""
    for head, rest in re.findall(r"Build ID: (..)(\w+)", checked("readelf", "-n", copy)):
        entry = cache / ".build-id" / head / rest
        entry.mkdir(parents=True, exist_ok=True)
        shutil.copy(copy, entry / "vdso")


def trace_on_host(configuration, folder):
    """Leaves NAME, NAME.data and NAME.truth in the folder. Returns the truth and script's text."""
    path = build(configuration, folder)
    checked(program("tests/oracle/step-tracer"), f"{path}.data", f"{path}.truth",
            configuration.copy_bytes, configuration.linker_steps, path)
    cache = pathlib.Path(f"{path}.cache")
    if configuration.caches_vdso:
        cache_vdso(f"{path}.data.vdso", cache)
    script = tally("script", "-i", f"{path}.data", *SCRIPT_OPTIONS,
                   env={"PERF_BUILDID_DIR": str(cache)})
    assert script.status == 0, script.err
    return pathlib.Path(f"{path}.truth").read_text(), script.out


def judge_on_host(configuration, folder):
    return judge(*trace_on_host(configuration, folder), rules_in(str, configuration.caches_vdso))


def judge_in_guest(configurations, folder):
    """Boots once. Returns each configuration's judgement."""
    cases = {}
    for each in configurations:
        cases[each, "truth"] = (f"step-tracer /tmp/data /tmp/truth {each.copy_bytes} "
                                f"{each.linker_steps} /files/{each.name} && cat /tmp/truth")
        cases[each, "script"] = f"tally script -i /tmp/data {' '.join(SCRIPT_OPTIONS)}"
    results = in_guest(cases, "--cpus", 1, "--timeout", 800, programs=[
        "tests/oracle/step-tracer", *(build(each, folder) for each in configurations)])
    for (each, _), result in results.items():
        assert result.status == 0, f"{each.name}: {result.err}"

    def locate(path):
        is_built = path.startswith("/files/")
        return str(folder / path.removeprefix("/files/")) if is_built else sysroot() + path

    return {each: judge(results[each, "truth"].out, results[each, "script"].out, rules_in(locate))
            for each in configurations}
