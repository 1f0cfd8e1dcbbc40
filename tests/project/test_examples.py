"""Every example in the README, the docs and the man pages is run, a page at a time.

Stand-ins replace the programs and files that they name. An example runs in the guest if it needs a
PMU or counts a whole CPU, cgroup or machine. The Makefile's targets are only looked up.
"""
import os
import re
import shutil
import subprocess

import pytest

from support import BUILD, ROOT, TALLY, in_guest, needs_root, program, run

pytestmark = pytest.mark.unsanitized
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("man/*.1.scd"))]
NEEDS_GUEST = re.compile(r"\btally (stat|record|top|serve)( [^|#]*)? (-a|-C|-G|--for-each-cgroup)\b"
                         r"|\btally top( -p 1234)? *(#|$)|\btally serve\b"
                         r"|--fail-above instructions|-e instructions:u --save|-e power/")
OF_THE_CHECKOUT = re.compile(r"(sudo )?make (?!&&|-C)|git clone|cd tally|.*guest-run|sudo ")
ARCHIVE = BUILD / "test/libtally.a"
STAND_INS = {
    "bin/srun": 'SLURM_PROCID=0 exec "$@"',
    "bin/mpirun": f'exec {shutil.which("mpirun")} --allow-run-as-root --oversubscribe -n 2 "$@"',
    "bin/make": "exec ./app",
    "bin/sleep": f'case $1 in 10 | 5) set 1.2 ;; esac; exec {shutil.which("sleep")} "$@"',
    **{name: f"exec {program('tests/profiled')} split 150" for name in ("app", "server", "client")},
}
# latency needs a binary that has the functions which its examples name.
PROBED = f"""#include <unistd.h>
namespace db {{ void query() {{ usleep(100); }} }}
extern "C" void handle() {{ db::query(); }}
int main() {{
    handle();
    return execl("{program('tests/profiled')}", "app", "split", "150", nullptr);
}}
"""
BRIEF_COMPARE = "tally compare --budget 1 "
SET_UP = {"compare.md": [
    "rm bench; cp app bench; git init -q; git add bench",
    "git -c user.name=a -c user.email=a commit -qm a",
    "git update-ref refs/remotes/origin/main HEAD"]}


def commands(page):
    """Each command of a page's examples, with its further lines."""
    opening = "sh" if page.suffix == ".md" else ""
    text = page.read_text()
    text = text if opening else text.partition("# EXAMPLES")[2]
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
        for line in block.splitlines() if language == opening else []:
            if found and (found[-1].endswith("\\") or run("sh", "-n", "-c", found[-1]).status):
                found[-1] += "\n" + line
            elif line.strip():
                found.append(line)
    return found


EXAMPLES = {page.name: commands(page) for page in PAGES}
IN_GUEST = list(dict.fromkeys(command.removeprefix("sudo ") for found in EXAMPLES.values()
                              for command in found if NEEDS_GUEST.search(command)))


@needs_root
@pytest.mark.parametrize("page", [name for name, found in EXAMPLES.items() if found])
@pytest.mark.slow
def test_on_this_machine(page, scratch, background):
    scratch = scratch / "work"
    scratch.mkdir()
    (scratch / "bin").mkdir()
    (scratch / "bin/tally").symlink_to(TALLY)
    for name, script in STAND_INS.items():
        (scratch / name).write_text(f"#!/bin/sh\n{script}\n")
        (scratch / name).chmod(0o755)
    if any("tally latency" in command for command in EXAMPLES[page]):
        (scratch / "app.cpp").write_text(PROBED)
        subprocess.run(["c++", "-o", "app", "app.cpp"], cwd=scratch, check=True)
        shutil.copy(scratch / "app", scratch / "server")
    for name in ("bench", "tests", "examples", "packaging"):
        (scratch / name).symlink_to(ROOT / name)
    shutil.copy("/etc/passwd", scratch / "big.txt")
    installed = scratch / ".local/lib"
    (installed / "pkgconfig").mkdir(parents=True)
    (installed / "pkgconfig/tally.pc").write_text(
        f"Name: tally\nDescription:\nVersion: 0\nCflags: -I{ROOT}/include\nLibs: {ARCHIVE}\n")
    running = background("sleep", 600)
    server = background(TALLY, "serve", "--listen", "127.0.0.1:0", "-e", "cs", "-p", running.pid,
                        stderr=subprocess.PIPE, text=True)
    address = next(line for line in server.stderr if "serving" in line).split("/")[2]
    lines = [command.replace("-p 1234", f"-p {running.pid}").replace("127.0.0.1:9753", address)
             for command in EXAMPLES[page]
             if not NEEDS_GUEST.search(command) and not OF_THE_CHECKOUT.match(command)]
    # On a busy machine, compare would use up its whole budget of time.
    lines = [line if " --budget " in line else line.replace("tally compare ", BRIEF_COMPARE)
             for line in lines]
    set_up = ["tally record -q -o old.data ./app", "for n in new.data perf.data{,.old}; do "
              "cp old.data $n; done", *SET_UP.get(page, [])]
    result = run("bash", "-exo", "pipefail", "-c", "\n".join(set_up + lines), cwd=scratch,
                 env={"PATH": f"{scratch}/bin:{os.environ['PATH']}", "HOME": str(scratch),
                      "PKG_CONFIG_LIBDIR": os.devnull})
    assert result.status == 0, result.err[-2000:]


@pytest.mark.parametrize("page", [page for page in PAGES if "```c\n" in page.read_text()],
                         ids=lambda page: page.name)
def test_in_c(page, scratch):
    pieces = "".join(re.findall(r"^```c\n(.*?)^```", page.read_text(), re.M | re.S))
    (scratch / "a.c").write_text(
        "#include <err.h>\n#include <stdio.h>\n#include <tally.h>\n"
        "void work(void) {}\nvoid parse(void) {}\n"
        "int visit(const struct tally_sample *sample, void *context) { return 0; }\n"
        f"int main(void) {{\n{pieces}}}\n")
    built = run("cc", "-Wall", "-Werror", f"-I{ROOT}/include", "a.c", ARCHIVE, cwd=scratch)
    assert built.status == 0, built.err
    result = run("./a.out", cwd=scratch)
    assert result.status == 0 and "parse" in result.err


def test_the_makefiles_targets_exist():
    targets = {target for found in EXAMPLES.values() for command in found
               for target in re.findall(r"^(?:sudo )?make ([a-z0-9]+)", command)}
    assert targets and run("make", "-n", *targets, cwd=ROOT).status == 0


@pytest.mark.guest
def test_in_the_guest():
    set_up = ("mkdir -p /sys/fs/cgroup/system.slice/a.service; "
              "for n in client bench bench-old bench-new; do "
              "printf '#!/bin/sh\\nexec workload spin 20' >$n; chmod +x $n; done; ")
    # A command that runs until it is stopped must still be running then, and must end cleanly.
    endless = "sleep 60 & running=$!\n{} &\nsleep 3; kill $! && wait $! && kill $running"
    is_endless = re.compile(r"tally (serve|top(?!.*--refreshes))").search
    cases = {command: set_up + (endless.format(command.split(" #")[0].replace("1234", "$running"))
                                if is_endless(command)
                                else command.replace("msr/tsc/", "cycles"))  # arm64 has no msr
             for command in IN_GUEST}
    results = in_guest(cases, "--fake-pmus", "--icount")
    assert cases and {command: result.err for command, result in results.items()
                      if result.status not in (0, 143 if is_endless(command) else 0)} == {}
