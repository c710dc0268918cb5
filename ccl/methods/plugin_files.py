"""The files that make up a plug-in: its own, the modules that it imports, and the data that it names."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from ccl.methods.fingerprint import Usage, file_digest, is_library


@dataclass(frozen=True)
class Plugin:
    """A file as it was read. It travels to workers as text, so they run the very same code."""

    path: str
    sources: dict[str, str]  # by path: the files beside it that it imports, and then itself
    packages: list[str]  # the user's other packages and modules that it imports
    inputs: dict[str, str]  # by path, the digests of their files and of data
    scratch: dict[str, str]  # and of the files that it also writes
    environment: str  # the variables that it names, with their values

    @staticmethod
    def read(file: Path) -> "Plugin":
        return _plugin(file, _with_neighbours(file, set()), [])

    @staticmethod
    def installed(module: ModuleType) -> "Plugin":
        file, package = Path(str(module.__file__)), sys.modules[module.__name__.partition(".")[0]]
        others = [other for folder in getattr(package, "__path__", ()) for other in Path(folder).rglob("*.py")]
        return _plugin(file, {str(file): file.read_text("utf-8")}, others)

    def surroundings(self) -> tuple[str, str]:
        """Its inputs and its scratch. An input that was edited after the loading counts as neither old nor new."""
        now = _digests({Path(path) for path in self.inputs if Path(path).is_file()})
        edited = [digest for path, digest in now.items() if digest != self.inputs[path]]
        inputs, scratch = (
            sorted(f"{Path(path).name} {digest}" for path, digest in files.items())
            for files in (self.inputs, self.scratch)
        )
        return "\n".join([*inputs, *edited]) + self.environment, "\n".join(scratch)


def _with_neighbours(file: Path, seen: set[Path]) -> dict[str, str]:
    seen.add(file)
    source, sources = file.read_text("utf-8-sig"), dict[str, str]()
    for node in ast.walk(ast.parse(source, str(file))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module] if isinstance(node, ast.ImportFrom) and node.module else names:
            if (neighbour := file.with_name(f"{name}.py")).is_file() and neighbour not in seen:
                sources |= _with_neighbours(neighbour, seen)
    return sources | {str(file): source}


def _plugin(file: Path, sources: dict[str, str], others: list[Path]) -> Plugin:
    modules, codes, packages = list(dict.fromkeys([*map(Path, sources), *others])), [], set[str]()
    for module in modules:  # the list grows as they are read
        with suppress(SyntaxError, ValueError):  # importing it will report that
            tree = ast.parse(module.read_bytes())
            codes.append(compile(tree, str(module), "exec", dont_inherit=True))
            for package, imported in _imports(tree, module, file.parent):
                packages |= {package} if package and str(imported) not in sources else set()
                modules += [] if imported in modules else [imported]
    usage = Usage(codes)
    inputs, scratch = usage.files({module.parent for module in modules}, {})
    inputs = {*inputs, *modules} - {*map(Path, sources)}
    environment = "".join(map(str, usage.environment()))
    return Plugin(str(file), sources, sorted(packages), _digests(inputs), _digests(scratch), environment)


def _digests(files: set[Path]) -> dict[str, str]:
    return {str(file): file_digest(file) for file in sorted(files)}


def _imports(tree: ast.AST, file: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    """The user's files that a module imports, each with its top-level package unless the import is relative."""
    nodes = list(ast.walk(tree))
    by_name = any(getattr(node, "id", getattr(node, "attr", "")) in ("import_module", "__import__") for node in nodes)
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = [] if isinstance(node, ast.Import) or not node.module else node.module.split(".")
            for parts in ([*start, *alias.name.split(".")] for alias in node.names):
                level = getattr(node, "level", 0)
                if root := file.parents[level - 1] if level else _root(parts[0], folder):
                    stems = [root.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)]
                    files = [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py")]
                    yield from (("" if level else parts[0], path) for path in files if path.is_file())
        elif by_name and isinstance(node, ast.Constant) and isinstance(node.value, str):
            top = node.value.partition(".")[0]
            if top.isidentifier() and (root := _root(top, folder)):
                yield from ((top, path) for path in [*root.glob(f"{top}.py"), *sorted((root / top).rglob("*.py"))])


def _root(name: str, folder: Path) -> Path | None:
    """The folder that holds a top-level module or package, if that is the user's own."""
    if name in sys.stdlib_module_names or name in ("ccl", "__main__"):
        return None
    with suppress(ImportError, ValueError):
        spec = PathFinder.find_spec(name, [str(folder), *sys.path]) or find_spec(name)
        place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
        if place and not is_library(place):
            return Path(place).resolve().parent
    return None
