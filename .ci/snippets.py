#!/usr/bin/env python3
"""Type-checks every Rust block in docs/, or in the pages that are named, as an outside crate.

A block is the body of a function that is generic over `B: ThrongBackend`, may use `?`, and sees
`throng::prelude::*`. Comments directly above it supply what the page leaves to the reader:

    <!-- given: x: Tensor<B, 2>, device: B::Device -->      the function's parameters
    <!-- hidden: struct Batch<B: ThrongBackend>(B); -->     items or statements that come first

Each page becomes a module with the page's name and line numbers, so rustc's messages point into it.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OTHER_LANGUAGES = {"csv", "json", "python", "sh", "text", "toml"}
FENCE = re.compile(r"(?P<before>[\s>*+\-\d.]*?)(?P<marks>`{3,}|~{3,})(?P<language>[^`]*)")
COMMENT = re.compile(r"<!-- (given|hidden): (.*) -->")
# The flags of `.ci/run`, so that nothing is checked twice. An example brings in the features of the
# development dependencies, as `--all-targets` does there.
CLIPPY = "cargo clippy -q --workspace --all-features --locked --example pi --message-format json-render-diagnostics -- -D warnings"


class PageError(Exception):
    """Markdown in which a block of Rust could go unchecked."""


def translate(page: str, text: str) -> tuple[str, int]:
    """Gives the page as Rust, line for line, and the number of its blocks."""
    code: list[str] = []
    comments: dict[str, list[str]] = {"given": [], "hidden": []}
    language, opened, blocks, previous = None, 0, 0, ""
    for number, line in enumerate(text.splitlines(), 1):
        place, rust, fence = f"{page}:{number}", "", FENCE.fullmatch(line)
        if fence and (fence["before"], fence["marks"]) != ("", "```"):
            raise PageError(f"{place}: write a fence as ``` at the start of its line")
        if language is not None:
            if fence and fence["language"]:
                raise PageError(f"{page}:{opened}: the block is not closed")
            if language == "rust":
                rust = "}; Ok(()) }" if fence else line
            if fence:
                language = None
        elif comment := COMMENT.fullmatch(line):
            comments[comment[1]].append(comment[2])
        elif line == "```rust":
            given = ", ".join(part.rstrip(",") for part in comments["given"])
            rust = (
                f"fn line_{number}<B: ThrongBackend>({given}) -> Result<(), Box<dyn std::error::Error>> "
                f"{{ {' '.join(comments['hidden'])} {{"
            )
            comments = {"given": [], "hidden": []}
            language, opened, blocks = "rust", number, blocks + 1
        elif any(comments.values()):
            raise PageError(f"{place}: a block of Rust must follow the comments above")
        elif fence:
            language, opened = fence["language"], number
            if language not in OTHER_LANGUAGES:
                raise PageError(f"{place}: label the block as rust, or as one of {', '.join(sorted(OTHER_LANGUAGES))}")
        elif line.startswith(("    ", "\t")) and not previous.strip():
            raise PageError(f"{place}: put the indented block in a fence")
        code.append(rust)
        previous = line
    if language is not None:
        raise PageError(f"{page}:{opened}: the block is not closed")
    return "\n".join([*code, "#[allow(unused_imports)] use throng::prelude::*;"]), blocks


def metadata_of_throng() -> Path:
    """Gives the file in which Clippy has left the library's interface."""
    run = subprocess.run(CLIPPY.split(), cwd=ROOT, stdout=subprocess.PIPE, text=True)
    for message in map(json.loads, run.stdout.splitlines()):
        if message["reason"] == "compiler-artifact":
            if (message["target"]["name"], message["target"]["kind"]) == ("throng", ["lib"]):
                return Path(message["filenames"][0])
    sys.exit("Clippy did not get through `throng`, so no snippet was checked.")


def main() -> None:
    pages = [Path(name).resolve() for name in sys.argv[1:]] or sorted((ROOT / "docs").rglob("*.md"))
    with tempfile.TemporaryDirectory() as folder:
        # A snippet may leave its results unused, and its parameters serve only to be named.
        crate, blocks = ["#![deny(warnings)] #![allow(dead_code, unused_variables, unused_mut)]"], 0
        for index, page in enumerate(pages):
            name = f"{page.parent.name}/{page.name}"
            try:
                code, count = translate(name, page.read_text(encoding="utf-8"))
            except (PageError, OSError) as error:
                sys.exit(str(error))
            module = Path(folder, name)
            module.parent.mkdir(exist_ok=True)
            module.write_text(code, encoding="utf-8")
            crate.append(f'#[path = "{name}"] mod page_{index};')
            blocks += count
        Path(folder, "manual.rs").write_text("\n".join(crate), encoding="utf-8")

        throng = metadata_of_throng()
        rustc = ["rustc", "--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir", folder]
        rustc += ["--extern", f"throng={throng}", "-L", f"dependency={throng.parent}"]
        rustc += [f"--remap-path-prefix={folder}/=", f"{folder}/manual.rs"]
        if subprocess.run(rustc, cwd=ROOT).returncode:
            sys.exit("A snippet does not compile. An error on the line of its fence is in the comments above it.")
    print(f"{blocks} snippets in {len(pages)} pages compile.")


if __name__ == "__main__":
    main()
