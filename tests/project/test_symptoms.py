"""docs/symptoms.md: each command is run, and prints the lines that the page shows."""
import os
import re
import shutil

import pytest

from support import ROOT, TALLY, WORKLOAD, needs_bpf, run

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow, needs_bpf]
INTRODUCTION, *SECTIONS = re.split(r"^## ", (ROOT / "docs/symptoms.md").read_text(), flags=re.M)
PROMPTS = {"$": (), "container$": (WORKLOAD, "deny", 1)}
FIGURE = re.compile(r"[~+-]*[\d.]+%?|[mun]?s|[kM]B|[|`-]+")


def transcript(text):
    """Each command with its prompt, and the lines of output that are shown."""
    found = []
    for block in re.findall(r"^```console\n(.*?)^```", text, re.M | re.S):
        for line in block.splitlines():
            prompt, _, command = line.partition(" ")
            if prompt in PROMPTS:
                found.append((prompt, command, []))
            elif line != "...":
                found[-1][2].append(line)
    return found


def words(line):
    """What stays the same from one run to the next: no figure, unit or branch of a tree."""
    return [word for word in line.split() if not FIGURE.fullmatch(word)]


def is_among(shown, printed):
    """A busy machine can add a remark to the end of a line."""
    return any(line[:len(shown)] == shown for line in printed)


def output_of(prompt, command, folder):
    # /usr/bin comes first, since a python3 before it may be a script that starts another.
    result = run(*PROMPTS[prompt], "sh", "-c", f"{{ {command}; }} 2>&1", cwd=folder,
                 env={"PATH": f"{folder}:/usr/bin:{os.environ['PATH']}"})
    assert result.status == 0, result.out
    return result.out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("symptoms")
    shutil.copytree(ROOT / "examples/symptoms", made, dirs_exist_ok=True)
    (made / "tally").symlink_to(TALLY)
    for prompt, command, _ in transcript(INTRODUCTION):
        output_of(prompt, command, made)
    return made


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_the_output_is_as_shown(folder, section):
    commands = transcript(section)
    assert any(shown for _, _, shown in commands)
    for prompt, command, shown in commands:
        out = output_of(prompt, command, folder)
        # In their order: the iterator goes on from the line that was last found.
        printed = map(words, out.splitlines())
        assert [line for line in shown if not is_among(words(line), printed)] == [], out
