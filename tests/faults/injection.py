"""Runs a program with one injected fault: a failed system call or allocation."""
import collections
import concurrent.futures
import dataclasses
import errno
import os
import pathlib
import re
import shutil
import subprocess
import tempfile

from support import SANITIZED, Result, program

INJECT = program("tests/faults/inject")
STARVE = program("tests/faults/libstarve.so")
FULL = bool(os.environ.get("TALLY_FAULTS_FULL"))
EARLIER = b"earlier results\n" * 20

# What the kernel can answer, by the call and its object. The first matching pattern applies.
ANSWERS = [(re.compile(pattern), answers.split()) for pattern, answers in [
    (r"open \.", "ENOSPC EMFILE+ EPERM ENOMEM"),
    (r"open ", "EMFILE EPERM ENOMEM EMFILE+"),
    (r"read anon_inode", ""),
    (r"(read|recv) socket", "EINTR"),
    (r"read pipe", "EINTR short"),
    (r"read /(proc|sys)/.*(comm|notes)$", "ENOMEM"),
    (r"read /(proc|sys)/", "ENOMEM short"),
    (r"read ", "EIO short"),
    (r"write anon_inode", ""),
    (r"write \.", "ENOSPC+ short ENOSPC"),
    (r"write std", "ENOSPC short EINTR EAGAIN EPIPE+"),
    (r"write pipe", "EPIPE+ short EINTR"),
    (r"(write|send) socket", "ENOMEM"),
    (r"write ", "ENOMEM"),
    (r"(close|fsync|ftruncate|mkdir) \.", "ENOSPC"),
    (r"(rename|fchmod|fchown) ", "EPERM ENOSPC"),
    (r"close ", ""),
    (r"perf_event_open ", "EMFILE EPERM EINTR ENOMEM ENOSPC EPERM+"),
    (r"ioctl .*perf_event", "EPERM"),
    (r"ioctl ", ""),
    (r"mmap .*perf_event", "EPERM ENOMEM EPERM+"),
    (r"clone ", "EAGAIN ENOMEM"),
    (r"poll ", "EINTR ENOMEM ENOMEM+"),
    (r"(wait4|epoll_wait|clock_nanosleep) ", "EINTR"),
    (r"epoll_ctl ", "ENOSPC"),
    (r"(prlimit64|sched_setaffinity|bind|listen) ", "EPERM"),
    (r"(epoll_create1|\w+fd\w*|pipe2|socket\w*|accept4|inotify_init1|dup|fsopen|fsmount) ",
     "EMFILE ENOMEM"),
    (r"", "ENOMEM"),
]]


@dataclasses.dataclass(frozen=True)
class Fault:
    where: str  # a call, or the site of an allocation
    answer: str  # an errno's name, "short" or "NULL"; a "+" makes every later call fail too
    nth: int = 1

    @property
    def error(self):
        return self.answer.rstrip("+")

    def options(self):
        name, keep = self.error, self.answer.endswith("+")
        if name == "NULL":
            return malloc_options(f"STARVE_SITE={self.where}", *["STARVE_KEEP=1"] * keep)
        return ["-c", self.where, "-n", self.nth, "-f", getattr(errno, name, 0), *["-k"] * keep]


def malloc_options(*settings):
    settings += (f"LD_PRELOAD={STARVE}", "STARVE_LOG=../log", f"STARVE_DEPTH={8 if FULL else 4}",
                 "ASAN_OPTIONS=exitcode=99:detect_leaks=0:verify_asan_link_order=0")
    return [word for setting in settings for word in ("-e", setting)]


@dataclasses.dataclass
class Run(Result):
    log: dict  # the injector's lines, by their first word
    files: dict  # what the working folder held afterwards


def injected(options, argv, files=(), meanwhile=None, **popen):
    """Runs in a new folder, in which each of `files` already exists and holds EARLIER."""
    top = pathlib.Path(tempfile.mkdtemp(prefix="tally-fault-"))
    work = top / "work"
    try:
        work.mkdir()
        for name in files:
            (work / name).write_bytes(EARLIER)
        env = {**os.environ, "TMPDIR": str(work), "XDG_CACHE_HOME": str(work),
               "HOME": "/nonexistent", **popen.pop("env", {})}
        if SANITIZED:  # LeakSanitizer needs ptrace for itself
            env["ASAN_OPTIONS"] += ":detect_leaks=0"
        popen.setdefault("stdin", subprocess.DEVNULL)
        with subprocess.Popen([str(word) for word in (INJECT, top / "log", *options, *argv)],
                              cwd=work, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              bufsize=0, **popen) as process:
            early_output = meanwhile(process, work) if meanwhile else (b"", b"")
            out, err = map(bytes.__add__, early_output, process.communicate())
        log = collections.defaultdict(list)
        for line in (top / "log").read_text().splitlines():
            word, _, rest = line.partition(" ")
            log[word].append(rest)
        left = {path.name: path.read_bytes() if path.is_file() else None for path in work.iterdir()}
        return Run(process.returncode, out.decode("latin-1"), err.decode("latin-1"), log, left)
    finally:
        shutil.rmtree(top)


def call_faults(calls):
    """Fails a call's first, second and last use. The quick sweep gives the later two one error."""
    for call, count in sorted(collections.Counter(calls).items()):
        answers = next(answers for pattern, answers in ANSWERS if pattern.match(call[2:]))
        turns = {*range(1, min(count, 30 if FULL else 2) + 1), count}
        yield from (Fault(call, answer, nth) for nth in sorted(turns)
                    for answer in answers[:None if FULL or nth == 1 else 1])


def allocation_faults(sites):
    return [Fault(site, answer) for number, site in enumerate(sorted(set(sites)))
            for answer in (("NULL", "NULL+") if FULL or number % 4 == 0 else ("NULL",))]


def in_parallel(function, items):
    with concurrent.futures.ThreadPoolExecutor(min(2 * os.cpu_count(), 16)) as pool:
        return list(pool.map(function, items))


def assert_no_leaks(run, clean):
    for word in ("hung", "orphan", "inherited"):
        assert word not in run.log, f"{word} {run.log[word]}"
    assert len(run.log["unclosed"]) <= len(clean.log["unclosed"]), run.log["unclosed"]
    assert "Sanitizer" not in run.err and "runtime error" not in run.err, "sanitizer report"
