"""The code of an author's model: which files it is, their hashes, and making a worker import exactly those."""

import ast
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

from soundcheck.system import files
from soundcheck.system.errors import UserError

ENDINGS = ("/__init__.py", *importlib.machinery.EXTENSION_SUFFIXES, ".py")  # in the order that Python tries them


@dataclass(frozen=True)
class Code:
    """A model's files as they were at one moment."""

    path: str  # module.Class
    local: dict[str, bytes]  # by their place in the report's folder
    installed: bytes | None  # the class's own module, if it lives elsewhere

    @property
    def hash(self) -> str:
        return files.digest([self.path, *sorted(map(files.text_hash, self._contents))])

    @property
    def syntax_hash(self) -> str:
        """Unmoved by comments, docstrings and layout."""
        return files.digest([self.path, *sorted(files.text_hash(_bare(content)) for content in self._contents)])

    @property
    def imports(self) -> set[str]:
        """The top-level modules that it names."""
        names = {self.path}
        for node in (node for tree in map(_parsed, self._contents) if tree for node in ast.walk(tree)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
        own = {Path(name).parts[0].split(".")[0] for name in self.local}
        return {name.replace(":", ".").split(".")[0] for name in names} - own

    @property
    def _contents(self) -> list[bytes]:
        return [*self.local.values(), *([] if self.installed is None else [self.installed])]


def read(path: str, root: Path, names: Iterable[str]) -> Code:
    """The class's module and the named files of the report's folder, less any that are gone."""
    local = {name: (root / name).read_bytes() for name in names if (root / name).is_file()}
    origin = _origin(path, root)
    return Code(path, local, None if origin is None or _is_local(origin, root) else origin.read_bytes())


def split(path: str) -> tuple[str, str]:
    """The module and the class of `module.Class` or `module:Class`."""
    module, _, name = str(path).replace(":", ".").rpartition(".")
    if not module:
        raise UserError(f"`class: {path}` must name a module and a class in it, as in `my_model.MyModel`.")
    return module, name


def local_files(path: str, root: Path) -> list[str]:
    """The files of the report's folder that the model has imported in this process, or has a statement to import."""
    modules = [vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
    loaded = [Path(file) for file in modules if isinstance(file, str) and Path(file).is_file()]
    waiting = [*filter(None, [_origin(path, root)]), *(file for file in loaded if _is_local(file, root))]
    folders = [Path(entry).absolute() for entry in sys.path if _is_local(Path(entry), root)]
    found: set[Path] = set()
    while waiting:
        file = _tidy(waiting.pop())
        if file not in found:
            found.add(file)
            waiting += _imported_by(file, folders)
    return sorted(file.relative_to(root).as_posix() for file in found if _is_local(file, root))


class Importer:
    """Gives a worker's imports the registered bytes, so that an edit made meanwhile cannot run."""

    def __init__(self, code: Code, root: Path) -> None:
        self.code, self.root = code, root

    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        origin = _tidy(Path(spec.origin))
        if _is_local(origin, self.root):
            content = self.code.local.get(origin.relative_to(self.root).as_posix())
        elif name == split(self.code.path)[0]:
            content = self.code.installed
        else:
            return spec
        if content is None:
            raise ImportError(f"{origin.name} is not among the registered files; import it at the top of the model")
        if origin.suffix == ".py":
            spec.loader = _Loader(name, spec.origin, content)
        elif origin.read_bytes() != content:
            raise ImportError(f"{origin.name} has changed since the plan was registered")
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, content: bytes) -> None:
        super().__init__(name, path)
        self.content = content

    def get_code(self, name: str) -> CodeType:
        return compile(self.content, self.path, "exec", dont_inherit=True)


def _origin(path: str, root: Path) -> Path | None:
    """The file of the class's module, found without running it or the packages above it."""
    top, *below = split(path)[0].split(".")
    installed = sys.modules.get(top) is None and importlib.util.find_spec(top)
    spec = installed or importlib.machinery.PathFinder.find_spec(top, [*sys.path, str(root)])
    if spec is None or not below:
        return Path(spec.origin) if spec and spec.origin and spec.has_location else None
    places = (_module_file(Path(folder), below) for folder in spec.submodule_search_locations or [])
    return next(filter(None, places), None)


def _module_file(folder: Path, parts: list[str]) -> Path | None:
    files_of = (Path(f"{folder.joinpath(*parts)}{ending}") for ending in ENDINGS)
    return next((file for file in files_of if file.is_file()), None)


def _imported_by(file: Path, folders: list[Path]) -> Iterator[Path]:
    """What a file's import statements name within `folders`, those inside functions too."""
    tree = _parsed(file.read_bytes())
    for node in ast.walk(tree) if tree else []:
        if isinstance(node, ast.Import):
            names, places = [alias.name for alias in node.names], folders
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            places = [file.parents[node.level - 1]] if node.level else folders
        else:
            continue
        for parts in (name.split(".") for name in names):
            candidates = (_module_file(place, parts[: n + 1]) for place in places for n in range(len(parts)))
            yield from filter(None, candidates)


def _is_local(file: Path, root: Path) -> bool:
    """In the report's folder, and no part of Python, an installed package or Soundcheck, which may lie there too."""
    file = _tidy(file)
    ours = Path(__file__).parents[1], Path(str(importlib.util.find_spec("eval_core").origin))  # type: ignore[union-attr]
    others = (*ours, Path(importlib.__path__[0]).parent)
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return file.is_relative_to(root) and not installed and not any(map(file.is_relative_to, others))


def _tidy(file: Path) -> Path:
    return Path(os.path.abspath(file))  # links stay as they are: a linked folder is part of the report


def _parsed(content: bytes) -> ast.Module | None:
    try:
        return ast.parse(content)
    except SyntaxError, ValueError:  # a compiled module
        return None


def _bare(content: bytes) -> bytes:
    tree = _parsed(content)
    if tree is None:
        return content
    for node in ast.walk(tree):
        documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.unparse(tree).encode()
