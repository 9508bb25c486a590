"""Writes reference.md from the commands' --help, and from signatures and docstrings."""

import inspect
import re
from pathlib import Path

import fewfit
from fewfit.cli.app import command_group

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

`python docs/write_reference.py` writes this page from `--help` and the docstrings. An option or
parameter that recurs is described where it first appears. `n_jobs` is the number of
[threads](svm.md#threads), and `random_state` is the seed.
"""
COMMON_PARAMETERS = {"`n_jobs`", "`random_state`"}
# Their meaning is scikit-learn's, so they are only named.
USUAL_MEMBERS = {
    "coef_",
    "decision_function",
    "fit",
    "fit_predict",
    "fit_transform",
    "get_feature_names_out",
    "predict",
    "predict_log_proba",
    "predict_proba",
    "score",
    "score_samples",
}
# fewfit's own jobs ask a model for these. They are no part of the public interface.
INTERNAL_MEMBERS = {"classes", "codes_of", "importances_by", "positive_code"}


def commands():
    """Each command with its own options. An option is described where it first appears."""
    group = command_group()
    root = group.context_class(group, info_name="fewfit")
    shared, described = {}, set()

    def line(parameter, context):
        if parameter.param_type_name == "argument":
            usage, text = parameter.metavar, parameter.help
        else:
            usage, text = parameter.get_help_record(context)
        is_new = (usage, text) not in described
        described.add((usage, text))
        return f"`{usage}`", " ".join(text.split()) if is_new else ""

    yield "## Commands"
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=name, parent=root)
        own, headings = [], {}
        for parameter in command.params:
            if heading := getattr(parameter, "rich_help_panel", None):
                headings[heading] = f"[{heading}](#{heading.lower().replace(' ', '-')})"
                if (entry := line(parameter, context))[1]:
                    shared.setdefault(heading, []).append(entry)
            elif (entry := line(parameter, context))[1] or parameter.param_type_name == "option":
                own.append(entry)
        yield f"### `fewfit {name}`"
        arguments = re.sub("[{}]", "", " ".join(command.collect_usage_pieces(context)[1:]))
        yield (f"`{arguments}`. " if arguments else "") + " ".join(command.help.split())
        yield bullets(entry for entry in own if entry[1])
        flags = [f"`{re.findall(r'--?[a-z-]+', usage)[0]}`" for usage, text in own if not text]
        if others := [*flags, *headings.values()]:
            yield f"Also: {', '.join(others)}."
    for heading, entries in shared.items():
        yield from (f"### {heading}", bullets(entries))


def python_names():
    yield "## Python"
    described = set()
    for name in sorted(fewfit.__all__, key=lambda name: (name.islower(), name)):
        value = getattr(fewfit, name)
        text, *sections = re.split(r"\n+(\w+)\n-{4,}\n", inspect.getdoc(value))
        yield from (f"### `{name}`", f"`{name}{signature(value)}`", text)
        entries = []
        for heading, body in zip(sections[::2], sections[1::2], strict=True):
            if heading == "Returns":
                entries.append(("Returns", " ".join(re.sub(r"\A\S.*\n(?= )", "", body).split())))
            else:
                entries += fields(body)
        listed, named = dict(entries), []
        for member, function in members(value):
            if f"`{member}`" in listed:
                described.add(function)
                continue
            call = f"`{member}{signature(function) if callable(getattr(value, member)) else ''}`"
            if member in USUAL_MEMBERS or function in described:
                is_plain = re.fullmatch(r"`\w+\(X(, y(=None)?)?\)`", call)
                named.append(f"`{member}`" if is_plain else call)
            else:
                described.add(function)
                entries.append((call, " ".join(function.__doc__.split("\n\n")[0].split())))
        yield bullets(entry for entry in entries if entry[1] and entry[0] not in COMMON_PARAMETERS)
        if named:
            yield f"Also: {', '.join(named)}."


def fields(section):
    """The entries of a NumPy-style section. A type is kept only where it lists the choices."""
    for entry in re.split(r"\n(?=\S)", section):
        head, _, text = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        is_text = kind.endswith(".") or '"' in kind or kind.startswith(("a ", "as ", "the "))
        kind = kind.strip("{}") + ("" if kind.endswith((".", ",")) or not text else ".")
        yield f"`{names}`", " ".join(f"{kind if is_text else ''} {text}".split())


def members(value):
    for name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
        function = member.fget if isinstance(member, property) else member
        is_own = str(getattr(function, "__module__", "")).startswith("fewfit") and function.__doc__
        if is_own and not name.startswith("_") and name not in INTERNAL_MEMBERS:
            yield name, function


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def bullets(entries):
    return "\n".join(f"- {term}: {text}" for term, text in entries)


def reference():
    return "\n".join([INTRODUCTION, *(f"{p}\n" for p in (*commands(), *python_names()) if p)])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
