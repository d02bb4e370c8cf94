"""Describe a formula's functions and constants, for another process to make."""

import importlib
import sys
from collections.abc import KeysView, ValuesView
from dataclasses import dataclass
from types import MethodType, ModuleType
from typing import Any

import patsy

_LIBRARIES = ("numpy", "scipy", "pandas", "patsy", "math")
#: The modules in which a function is sought, and that a file may import unasked.
MODULES = (
    "numpy",
    "scipy.special",
    "math",
    "pandas",
    "patsy",
    "patsy.builtins",
    "scipy.stats",
    "numpy.linalg",
    "scipy",
)
#: Their attributes are their arguments, and patsy will not pickle them.
_CONTRASTS = (
    patsy.Treatment,
    patsy.Sum,
    patsy.Poly,
    patsy.Helmert,
    patsy.Diff,
    patsy.ContrastMatrix,
)


@dataclass(frozen=True)
class Importable:
    """A module, or a library's function, by name."""

    module: str
    attribute: str | None = None

    @classmethod
    def of(cls, value: Any) -> "Importable | None":
        if isinstance(value, ModuleType):
            return cls(value.__name__)
        if not callable(value):
            return None
        own = getattr(value, "__name__", None) or getattr(value, "name", "")
        for home in MODULES:
            members = vars(sys.modules[home]) if home in sys.modules else {}
            for name in (str(own), *members):
                if members.get(name) is value:
                    return cls(home, name)
        return None

    @property
    def everywhere(self) -> bool:
        """Whether it comes with every installation of ucreg."""
        return self.module.partition(".")[0] in _LIBRARIES

    def load(self) -> Any:
        module = importlib.import_module(self.module)
        return module if self.attribute is None else getattr(module, self.attribute)


@dataclass(frozen=True)
class Made:
    """What a library's class or distribution makes of some arguments."""

    maker: Importable
    args: list[Any]
    options: dict[str, Any]


@dataclass(frozen=True)
class Method:
    """A method of a library's object, such as ``norm.cdf``."""

    owner: Importable | Made
    name: str


def describe(value: Any) -> Any:
    """Replace libraries' objects by descriptions, and leave all else as it is."""
    if type(value) in (list, tuple):
        return type(value)(map(describe, value))
    if type(value) is dict:
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, KeysView | ValuesView):
        return describe(list(value))
    if type(value) in _CONTRASTS:
        return Made(Importable("patsy", type(value).__name__), [], dict(vars(value)))
    if source := Importable.of(value):
        return source
    if isinstance(value, MethodType):
        owner = describe(value.__self__)
        if isinstance(owner, Importable | Made):
            return Method(owner, value.__name__)
    if type(value).__module__.startswith("scipy.stats") and hasattr(value, "dist"):
        maker = Importable("scipy.stats", value.dist.name)
        family = getattr(sys.modules["scipy.stats"], value.dist.name, None)
        if type(family) is type(value.dist):
            return Made(maker, list(value.args), dict(value.kwds))
    return value


def make(value: Any) -> Any:
    """Undo `describe`. It imports modules and calls into them."""
    if type(value) in (list, tuple):
        return type(value)(map(make, value))
    if type(value) is dict:
        return {key: make(item) for key, item in value.items()}
    if isinstance(value, Made):
        return value.maker.load()(*value.args, **value.options)
    if isinstance(value, Method):
        return getattr(make(value.owner), value.name)
    return value.load() if isinstance(value, Importable) else value
