#!/usr/bin/env python3
"""Makes one page of an HTML file and the style sheets and scripts that it names.

The page's Content-Security-Policy lets only these run, by their digests.
usage: bundle.py OUTPUT DEPFILE PAGE.html
"""
import base64
import hashlib
import pathlib
import re
import sys

REFERENCES = {
    "style": r'<link rel="stylesheet" href="([^"]+)">',
    "script": r'<script src="([^"]+)"></script>',
}


def inline(page: str, folder: pathlib.Path, tag: str) -> str:
    digests = []

    def element(reference: "re.Match[str]") -> str:
        text = "\n" + (folder / reference[1]).read_text(encoding="utf-8")
        if f"</{tag}" in text.lower() or "<!--" in text:
            sys.exit(f"bundle: {reference[1]} holds text that would end its <{tag}> element")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        digests.append(f"'sha256-{digest}'")
        return f"<{tag}>{text}</{tag}>"

    page = re.sub(REFERENCES[tag], element, page)
    return page.replace(f"{tag}-src 'self'", f"{tag}-src {' '.join(digests)}", 1)


def main() -> None:
    output, depfile, source = map(pathlib.Path, sys.argv[1:])
    page = source.read_text(encoding="utf-8")
    parts = [source.parent / name for pattern in REFERENCES.values()
             for name in re.findall(pattern, page)]
    listed = " ".join(str(part).replace(" ", "\\ ") for part in parts)
    depfile.write_text(f"{output}: {listed}\n", encoding="utf-8")
    for tag in REFERENCES:
        page = inline(page, source.parent, tag)
    output.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
