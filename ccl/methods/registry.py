"""The methods by name: the built-in ones, and those that users bring."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from importlib.metadata import entry_points
from inspect import isabstract
from sys import modules
from typing import get_args

from ccl.errors import UserError
from ccl.methods.base import ALL_SCENARIOS, Family, Method
from ccl.methods.fingerprint import Revision, code_of, digest, surroundings_of
from ccl.methods.params import Params, declared
from ccl.methods.plugin_files import Plugin

ENTRY_POINTS = "ccl.methods"
NAME = re.compile(r"[A-Za-z][\w-]{0,39}", re.ASCII)  # it becomes part of a folder's name, and of a URL


class Registry(Mapping[str, type[Method]]):
    def __init__(self, built_in: Iterable[type[Method]]) -> None:
        self.built_in = {method.name: method for method in built_in}
        self.added: dict[str, type[Method]] = {}
        self.files: dict[type[Method], Plugin] = {}  # what a method came from, unless that is a notebook
        self._has_searched = False

    def __getitem__(self, name: str) -> type[Method]:
        return self.built_in[name] if name in self.built_in else self._with_installed()[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self._with_installed()])

    def __len__(self) -> int:
        return len(self.built_in) + len(self._with_installed())

    def add(self, method: type[Method]) -> None:
        """A name that was added before is taken over, as when a notebook's cell is run again."""
        _check(method)
        if method.name in self.built_in:
            raise UserError(f"'{method.name}' is the name of a built-in method. Give {method.__name__} another.")
        self.added[method.name] = method

    def is_built_in(self, method: type[Method]) -> bool:
        return method is self.built_in.get(getattr(method, "name", ""))

    def revision(self, method: type[Method]) -> int:
        """A built-in method counts its revisions. That of any other follows its code and all that the code reads."""
        if self.is_built_in(method):
            return method.revision
        plugin = self.files.get(method)
        inputs, scratch = plugin.surroundings() if plugin else surroundings_of(method)
        return int(Revision(self._code(method), digest(inputs), digest(scratch)))

    def can_open(self, method: type[Method], revision: int) -> bool:
        """Whether `method` can answer with the weights of a run of that revision."""
        # A built-in method's revisions train differently, but answer alike. An edited plug-in may not.
        return self.is_built_in(method) or Revision.of(revision).code == self._code(method)

    def can_resume(self, method: type[Method], revision: int) -> bool:
        """Whether `method` would train a run of that revision on as it began."""
        then, now = Revision.of(revision), Revision.of(self.revision(method))
        return then.code == now.code and then.inputs in (0, now.inputs)

    def _code(self, method: type[Method]) -> int:
        plugin = self.files.get(method)
        code = "\n".join(plugin.sources.values()) if plugin else code_of(method)
        return digest(f"{method.revision} {code}")

    def _with_installed(self) -> dict[str, type[Method]]:
        """Packages are loaded at the first look, and not on import, because they import CCL Lab themselves."""
        if not self._has_searched:
            self._has_searched = True
            for entry in entry_points(group=ENTRY_POINTS):
                try:
                    before, loaded = set(self.added.values()), entry.load()
                    if isinstance(loaded, type):
                        self.add(loaded)
                    for method in set(self.added.values()) - before:
                        self.files[method] = Plugin.installed(modules[method.__module__])
                except Exception as error:  # a broken package must not take the other methods with it
                    logging.getLogger("ccl").warning("The installed method '%s' is left out: %s", entry.name, error)
        return self.added


def _check(method: type[Method]) -> None:
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise UserError("Only a subclass of ccl.Method, ccl.Learner or ccl.ReplayLearner can be registered.")
    rules = {
        "a name of up to 40 letters, digits and hyphens, such as name = 'my-method'": NAME.fullmatch(
            str(vars(method).get("name", ""))
        ),
        "an observe(self, batch) method": not isabstract(method),
        "a colour such as '#0072B2'": re.fullmatch("#[0-9A-Fa-f]{6}", str(method.colour)),
        f"a family among {', '.join(get_args(Family))}": method.family in get_args(Family),
        f"a tuple of scenarios among {', '.join(ALL_SCENARIOS)}": set() < set(method.scenarios) <= set(ALL_SCENARIOS),
        "a parameters_type that is a subclass of ccl.Params": issubclass(method.parameters_type, Params),
    }
    for need, is_met in rules.items():
        if not is_met:
            raise UserError(f"{method.__name__} needs {need}.")
    for name, about in declared(method.parameters_type).items():
        is_simple = about.type in ("number", "integer", "boolean", "string")
        if not is_simple or method.parameters_type.model_fields[name].is_required():
            raise UserError(f"The parameter '{name}' of {method.__name__} needs a default: a number, switch or text.")


@lru_cache(maxsize=256)
def stand_in(name: str, has_buffer: bool) -> type[Method]:
    """What can be said of a stored run's method when its code is not loaded."""
    facts = {"name": name, "__doc__": "A plug-in that is not loaded.", "buffer_use": "replayed" if has_buffer else None}
    return type("Missing", (Method,), facts)
