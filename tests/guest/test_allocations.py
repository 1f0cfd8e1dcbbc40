"""record --alloc on arm64, where the library saves other registers."""
import pytest

from profiles import parse_folded
from support import in_guest

pytestmark = pytest.mark.guest


def test_live_bytes_are_exact_and_have_whole_stacks():
    script = ("mkdir -m 755 /tmp/cache && export XDG_CACHE_HOME=/tmp/cache && "
              "tally record -q --alloc -c 1 -o /tmp/data allocating family && "
              "tally report -i /tmp/data --event live-bytes --format folded")
    result = in_guest({"family": script}, programs=["tests/allocating"])["family"]
    assert result.status == 0, result.err
    stacks = parse_folded(result.out)
    live = {stack[-1]: size for stack, size in stacks.items()
            if "_start" in stack and stack[-3:-1] == ("main", "family")}
    assert live == {"by_malloc": 1000, "by_calloc": 2000, "by_realloc": 3000,
                    "by_alignment": 4697, "fails_to_grow": 6000}
