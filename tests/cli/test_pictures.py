"""The static flame graphs, read with an XML parser, and the HTML page as a file."""
import collections
import html.parser
import re
import xml.etree.ElementTree as ElementTree

import pytest

import drawn
from drawn import Recording
from support import ROOT, program, run, strict_json, tally

SVG = "{http://www.w3.org/2000/svg}"
Frame = collections.namedtuple("Frame", "tip x y width colour label")


def output(*argv):
    result = tally(*argv)
    assert result.status == 0, result.err
    return result.out


def draw(scratch, recording, kind="svg"):
    return output("report", "-i", recording.save(scratch / "a.data"), "--format", kind)


def draw_diff(scratch, before, after):
    return output("diff", "--format", "svg", before.save(scratch / "a.data"),
                  after.save(scratch / "b.data"))


def group(svg, name):
    return ElementTree.fromstring(svg).find(f"{SVG}g[@id='{name}']")


def frames(svg, graph="graph"):
    """The frames by name; of those that share one, the nearest to the root."""
    found = {}
    for frame in group(svg, graph):
        name, _, tip = frame.findtext(SVG + "title").partition(" (")
        box = frame.find(SVG + "rect").attrib
        found.setdefault(name, Frame(tip.rstrip(")"), float(box["x"]), float(box["y"]),
                                     float(box["width"]), box["fill"],
                                     frame.findtext(SVG + "text")))
    return found


def legend(svg):
    parts = list(group(svg, "legend"))
    return {text.text: box.get("fill") for box, text in zip(parts[::2], parts[1::2])}


def words(svg):
    return " ".join(text.text for text in ElementTree.fromstring(svg).findall(SVG + "text"))


def test_widths_and_tooltips_are_the_shares(scratch):
    found = frames(draw(scratch, drawn.phases()))
    for name, share in ("parse", 0.5), ("solve", 0.3), ("store", 0.2), ("sys_read", 0.1):
        assert found[name].width == pytest.approx(share * found["all"].width, abs=1)
    assert found["parse"].tip == "50.00%, 500.000 ms, 500 samples, in app"
    assert "grow" not in found


def test_callees_stand_on_their_callers_in_the_order_of_their_names(scratch):
    found = frames(draw(scratch, Recording().add("main b", 3).add("main a", 1)))
    assert found["all"].y > found["app"].y > found["main"].y > found["a"].y == found["b"].y
    assert found["a"].x == found["main"].x
    assert found["b"].x == pytest.approx(found["a"].x + found["a"].width, abs=1)


def test_the_order_of_the_samples_does_not_show(scratch):
    stacks = ["main b c", "main a", "other", "main b"]
    pictures = []
    for order in stacks, stacks[::-1]:
        recording = Recording()
        for stack in order:
            recording.add(stack, 5)
        pictures.append(draw(scratch, recording))
    assert pictures[0] == pictures[1]


def test_a_real_split_is_drawn_as_50_30_20(scratch):
    data = scratch / "split.data"
    output("record", "-F", 4000, "-o", data, program("tests/profiled"), "split", 700)
    found = frames(output("report", "-i", data, "--format", "svg"))
    shares = [100 * found[name].width / found["split"].width
              for name in ("half", "three_tenths", "fifth")]
    assert shares == pytest.approx([50, 30, 20], abs=6)


def test_kinds_of_frames_have_their_own_colours(scratch):
    svg = draw(scratch, drawn.wall())
    found, colours = frames(svg), legend(svg)
    assert list(colours) == ["user code", "kernel", "thread", "cut stack", "waiting", "preempted"]
    assert len(set(colours.values())) == len(colours)
    assert [found[name].colour for name in ("[cut]", "[waiting]", "[preempted]")] == [
        colours[name] for name in ("cut stack", "waiting", "preempted")]
    assert found["[waiting]"].tip.startswith("60.00%, 600.000 ms")


def test_narrow_frames_are_joined_and_the_picture_says_so(scratch):
    recording = Recording().add("main wide", period=9000 * drawn.MS)
    assert "half a pixel" not in words(draw(scratch, recording))
    for number in range(1000):
        recording.add(f"main tiny{number}")
    svg = draw(scratch, recording)
    found = frames(svg)
    assert found["[1000 narrow frames]"].width == pytest.approx(found["all"].width / 10, abs=1)
    assert "tiny0" not in found and "half a pixel" in words(svg)


@pytest.mark.parametrize("samples, top", [(2, "f45"), (20, "f199")])
def test_only_a_wide_stack_may_make_the_picture_tall(scratch, samples, top):
    deep = [f"f{number}" for number in range(200)]
    svg = draw(scratch, Recording().add("main", 1000).add(deep, samples))
    found = frames(svg)
    assert min(found, key=lambda name: found[name].y) == top
    assert ("top rows are left out" in words(svg)) == (top != "f199")


def test_a_long_name_is_fitted_and_whole_in_its_tooltip(scratch):
    name = "std::vector<" + "very_long_argument," * 20 + "int>::push_back"
    frame = frames(draw(scratch, Recording().add([name]).add("rest", 3)))[name]
    assert frame.label.startswith("std::vector<")
    assert 6 * len(frame.label) < frame.width


def test_names_stay_text_in_svg(scratch):
    recording = drawn.hostile().add(["not\uffffxml"], 50)
    for svg, graph in ((draw(scratch, recording), "graph"),
                       (draw_diff(scratch, recording, recording), "after")):
        assert {*drawn.HOSTILE.values(), "not\\xef\\xbf\\xbfxml"} <= set(frames(svg, graph))
        assert "</li><script>note()</script>\\x01" in words(svg)
        tags = {element.tag[len(SVG):] for element in ElementTree.fromstring(svg).iter()}
        assert tags == {"svg", "style", "rect", "text", "g", "title"}


def test_a_cut_file_is_drawn_with_its_warning(scratch):
    data = drawn.phases().save(scratch / "cut.data")
    data.write_bytes(data.read_bytes()[:-20])
    assert "is incomplete" in words(output("report", "-i", data, "--format", "svg"))


def test_a_recording_without_samples_says_so(scratch):
    assert "no samples" in words(draw(scratch, Recording()))


def test_the_differential_graph_colours_each_change(scratch):
    before = (Recording(program="old").add("main same", 400, thread=("old", 100))
              .add("main slower", 100).add("main faster", 400).add("main removed", 100))
    after = (Recording(program="new").add("main same", 410, thread=("new", 100))
             .add("main slower", 300).add("main faster", 100).add("main added", 50))
    svg = draw_diff(scratch, before, after)
    earlier, later, colours = frames(svg, "before"), frames(svg, "after"), legend(svg)

    def redness(name):
        return int(later[name].colour[1:3], 16) - int(later[name].colour[5:7], 16)

    assert later["same"].tip == "400.000 ms before, 410.000 ms after: +2.50%, within noise"
    assert later["same"].colour == colours["within noise"]
    assert later["slower"].tip.endswith("+200.00%") and redness("slower") > 50
    assert later["faster"].tip.endswith("-75.00%") and redness("faster") < -50
    assert later["added"].colour == colours["new"] and "added" not in earlier
    assert earlier["removed"].colour == colours["gone"] and "removed" not in later
    assert earlier["removed"].width == later["faster"].width


def test_a_count_of_every_event_has_no_noise(scratch):
    before, after = (Recording("page-faults").add("main touch", count, period=1)
                     for count in (100, 101))
    assert frames(draw_diff(scratch, before, after), "after")["touch"].tip == (
        "100 before, 101 after: +1.00%")


class Elements(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_the_page_names_no_other_file_and_forbids_all(scratch):
    elements = Elements(draw(scratch, drawn.phases(), "html")).found
    assert not [tag for tag, attributes in elements if {"src", "href"} & set(attributes)]
    policy, = [attributes["content"] for _, attributes in elements
               if attributes.get("http-equiv") == "Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert {source.split("-")[0] for source in re.findall("'(.*?)'", policy)} == {"none", "sha256"}


def test_names_add_no_element_to_the_page(scratch):
    page = draw(scratch, drawn.hostile(), "html")
    assert Elements(page).found == Elements(draw(scratch, drawn.phases(), "html")).found
    data = strict_json(re.search('type="application/json">([^<]*)</script>', page)[1])
    assert set(drawn.HOSTILE.values()) <= {name for name, _, _ in data["functions"]}


@pytest.mark.unsanitized
def test_embedded_files_come_back_whole(scratch):
    texts = {"a b.txt": 'quote " slash \\ ??/ é\n' * 500, "empty": "", "last": "1\n"}
    for name, text in texts.items():
        (scratch / name).write_text(text, encoding="utf-8")
    (scratch / "main.c").write_text("""
        #include <stdio.h>
        #include "base/embedded.h"
        extern const struct embedded_text files[];
        int main(int argc, char **argv)
        {
            const char *text = embedded_lookup(files, argv[1]);
            return !text || fputs(text, stdout) < 0;
        }""")
    assert run(ROOT / "scripts/embed", "files", "files.c", *texts, cwd=scratch).status == 0
    assert run("cc", "-I", ROOT / "src", "main.c", "files.c", cwd=scratch).status == 0
    assert {name: run(scratch / "a.out", name).out for name in texts} == texts
    assert run(scratch / "a.out", "other").status == 1
    (scratch / "binary").write_bytes(b"a\0b")
    refused = run(ROOT / "scripts/embed", "files", "files.c", "binary", cwd=scratch)
    assert refused.status == 1 and "binary holds a NUL" in refused.err
