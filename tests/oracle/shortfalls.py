"""The configurations that miss a goal, with the reason. Their tests must fail until it is met."""
from configurations import CONFIGURATIONS

ARM64_START = "single instructions of _start, clone and lazy binding get a false root or caller"
ARM64_CLANG = "clang 14's rules for arm64 are wrong inside prologues and epilogues"
REALIGNED = "without rules, one instruction of a realigned frame gives false outer frames"

FALSE_FRAMES = {
    **{each.name: ARM64_START for each in CONFIGURATIONS if each.is_in_guest},
    "arm64-clang-tables": ARM64_CLANG,
    "arm64-clang-tables+fp": ARM64_CLANG,
    "x86_64_musl-gcc-fp": REALIGNED,
    "x86_64_musl-gcc-neither": REALIGNED,
}
TOO_FEW_WHOLE = {"arm64-clang-tables+fp": ARM64_CLANG}
