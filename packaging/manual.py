#!/usr/bin/env python3
"""manual.py HERDER FOLDER writes a man page for each command, from what its -help says."""

import gzip
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SUMMARY = "Run containers and processes on your machines"
HEADING = re.compile(r"([A-Z][A-Za-z ]+):")
COMMAND = re.compile(r" {4}(\S+(?: \S+)*?) +([A-Za-z].*)")
SHORT_FORM = re.compile(r" {4}(operator \S+|\S+) +(.*)")


def escape(text: str) -> str:
    return "\\&" + text.strip().replace("\\", "\\e").replace("-", "\\-")


def bold(text: str) -> str:
    return f"\\fB{escape(text)}\\fR"


def sections(lines: list[str]) -> dict[str, list[str]]:
    """The lines under each heading, in the order of a man page."""
    found: dict[str, list[str]] = {"Description": [], "Aliases": []}
    section = "Description"
    for line in lines:
        if heading := HEADING.fullmatch(line):
            section = heading[1]
        elif line.startswith("Alias: "):
            found["Aliases"].append(line.removeprefix("Alias: "))
        elif line[:1].strip():
            # What belongs to a heading is indented, so this is about the command as a whole.
            found["Description"] += ["", line]
        else:
            found.setdefault(section, []).append(line)
    return {name: text for name, text in found.items() if any(text)}


def body(section: str, lines: list[str]) -> Iterator[str]:
    yield f".SH {section.upper()}"
    entry = {"Commands": COMMAND, "Short forms": SHORT_FORM}.get(section)
    for line in re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip("\n")).splitlines():
        if not line:
            yield ".PP"
        elif entry and (found := entry.fullmatch(line)):
            yield from (".TP", bold(found[1]), escape(found[2]))
        elif section == "Aliases":
            yield from (bold(line), ".br")
        elif section != "Description" and line.startswith("  -"):
            yield from (".TP", bold(line))
        elif section == "Description" and line.startswith("    "):
            yield from (".br", escape(line))
        else:
            yield escape(line)


def write(herder: str, folder: Path, words: list[str], summary: str) -> None:
    said = subprocess.run([herder, *words, "-help"], capture_output=True, text=True, check=True)
    usage, *lines = said.stdout.splitlines()
    name = "-".join(["herder", *words])
    roff = [f'.TH {name.upper()} 1 "" herder', ".SH NAME", f"{name} \\- {escape(summary)}"]
    roff += [".SH SYNOPSIS", escape(usage.removeprefix("Usage:"))]
    parts = sections(lines)
    for section, text in parts.items():
        roff += body(section, text)
    page = "\n".join([*roff, ""])
    (folder / f"{name}.1.gz").write_bytes(gzip.compress(page.encode(), mtime=0))
    for line in parts.get("Commands", []):
        if found := COMMAND.fullmatch(line):
            write(herder, folder, [*words, found[1]], found[2])


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]), [], SUMMARY)
