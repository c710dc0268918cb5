"""`ccl methods`: listing them, and checking one's own."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from ccl.cli.options import AsJson, Plugins
from ccl.cli.output import print_json, print_table, say
from ccl.errors import UserError

CHECK_FAILED = 1


def methods(
    name: Annotated[str | None, Argument(help="Show this method's parameters. Or the word check.")] = None,
    file: Annotated[Path | None, Argument(help="After check: a file with a method of your own.")] = None,
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """List the methods, or all that --set can change for one of them.

    `ccl methods check FILE` tries whether the methods in a file learn, repeat and resume.
    """
    if name == "check" and file:
        return _check(file, as_json)
    if name == "check" or file:
        raise UserError("To check a method of your own, write: ccl methods check FILE")

    from ccl.methods import METHODS
    from ccl.methods.params import declared
    from ccl.settings.fields import Settings, marked
    from ccl.settings.resolve import method_named

    chosen = [method_named(name)] if name else list(METHODS.values())
    if as_json:
        keys = ("name", "title", "family", "scenarios", "summary", "citation")
        return print_json(
            [
                {key: getattr(method, key) for key in keys}
                | {"params": {key: vars(about) for key, about in declared(method.parameters_type).items()}}
                for method in chosen
            ]
        )
    if not name:
        rows = ([method.name, method.family, ", ".join(method.scenarios), method.summary] for method in chosen)
        return print_table(["Name", "Family", "Scenarios", "Idea"], rows)
    say(f"{chosen[0].title} ({chosen[0].citation}). {chosen[0].summary}")
    for title, model in (("Its parameters", chosen[0].parameters_type), ("Other settings", Settings)):
        listed = {
            key: about for key, about in declared(model).items() if key not in (*marked("option", True), "params")
        }
        print_table(["--set", "Values", "Meaning"], ([key, a.allowed(), a.help] for key, a in listed.items()), title)


def _check(file: Path, as_json: bool) -> None:
    from ccl.methods import plugins
    from ccl.research.method_check import MethodCheck

    results = []
    if not (found := plugins.load(file)):
        raise UserError(f"{file.name} has shape filters, but no method to check. A filter is checked as it is used.")
    for method in found:
        for result in MethodCheck(method).results():
            results.append({"method": method.name, **vars(result)})
            if not as_json:
                say(f"{'ok  ' if result.passed else 'FAIL'}  {method.name} {result.check}: {result.detail}.")
    if as_json:
        print_json(results)
    if not all(result["passed"] for result in results):
        raise typer.Exit(CHECK_FAILED)
