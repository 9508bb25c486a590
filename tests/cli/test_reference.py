"""Keeps docs/commands.md in step with --help. Run this file to rewrite that page's last part."""

import re
from pathlib import Path

import typer

from fewfit.cli.app import app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARK = "<!-- The rest is written by `python tests/cli/test_reference.py`. -->\n"


def reference():
    group = typer.main.get_command(app)
    root = group.context_class(
        group, info_name="fewfit", terminal_width=100, **group.context_settings
    )
    sections, shared = [], {}
    for name, command in group.commands.items():
        text = command.get_help(command.context_class(command, info_name=name, parent=root))
        own, *groups = re.split(r"\n\n(?=(?!Arguments|Options)\w[\w ]*:\n)", text)
        headings = [lines.partition(":")[0] for lines in groups]
        for heading, lines in zip(headings, groups, strict=True):
            assert shared.setdefault(heading, lines) == lines
        links = ", ".join(f"[{each}](#{each.lower().replace(' ', '-')})" for each in headings)
        sections.append(f"\n## {name}\n\n```text\n{own}\n```\n")
        sections.append(f"\nMore options: {links}.\n" if links else "")
    sections.append("\n## Shared options\n")
    for heading, lines in shared.items():
        options = lines.partition("\n")[2]
        sections.append(f"\n### {heading}\n\n```text\n{options}\n```\n")
    return "".join(sections)


def words(text):
    """The names and sentences, less the punctuation and wrapping that change with Typer."""
    return re.findall(r"-*\w+", re.sub(r"<.*?>", "", text))


def test_the_page_says_what_help_says():
    written = PAGE.read_text("utf-8").partition(MARK)[2]
    assert words(written) == words(reference()), "run: python tests/cli/test_reference.py"


def test_pick_names_every_strategy(fewfit):
    from fewfit.active import STRATEGIES

    assert set(STRATEGIES) <= set(words(fewfit("pick", "--help").out))


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + reference(), "utf-8")
