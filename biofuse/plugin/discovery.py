"""Finds modalities by entry point, and loads each only when it is first used."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points
from keyword import iskeyword
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

from biofuse.errors import BiofuseError, PluginError, UnknownModalityError, suggestion
from biofuse.plugin.calibration import Calibration
from biofuse.plugin.checked import CheckedModality
from biofuse.plugin.modality import CONTRACT_VERSION, Modality
from biofuse.plugin.protocols import offers

GROUP = "biofuse.modalities"
#: A modality's name is a keyword, a command-line option, a manifest column and a system's name.
RESERVED_NAMES = frozenset(
    {"self", "subject", "simultaneous", "add", "replace", "top", "fs", "dpi", "channel"}
    | {"gallery", "config", "profile", "json", "help", "session", "role", "origin", "fused"}
    | {"fusion", "target_fmr", "supervised", "context", "expires", "id"}
)


def name_fault(name: str) -> str | None:
    """Why this cannot be a modality's name, if it cannot."""
    if name in RESERVED_NAMES:
        return f"The name {name!r} collides with an argument of biofuse's own. Choose another."
    if not (name.isascii() and name.isidentifier() and name.islower() and name[0] != "_") or iskeyword(name):
        return f"The name {name!r} must be a lower-case Python identifier, such as 'iris' or 'palm_vein'."
    return None


class _Registered(NamedTuple):
    """Stands in for the entry point of a modality that a running program supplied."""

    name: str
    plugin: type[Modality] | Modality
    value: str = "registered by this program"
    dist: None = None

    def load(self) -> Any:
        return self.plugin if isinstance(self.plugin, type) else lambda: self.plugin


Origin: TypeAlias = EntryPoint | _Registered
_REGISTERED: dict[str, _Registered] = {}


def register(name: str, modality: type[Modality] | Modality) -> None:
    """Add a `modality`, a subclass of `Modality` or an instance, to this process without installing it.

    Every `Verifier` and evaluation that starts afterwards has it under this `name`, a lower-case identifier.
    Registering a name again replaces it. One that is reserved or installed raises `PluginError`.
    """
    if fault := name_fault(name):
        raise PluginError(fault)
    if entry_points(group=GROUP, name=name):
        raise PluginError(f"The name {name!r} belongs to an installed plugin. Choose another.")
    if not issubclass(modality if isinstance(modality, type) else type(modality), Modality):
        raise PluginError(f"The {name} plugin must be a subclass of biofuse.plugin.Modality, or an instance.")
    _REGISTERED[name] = _Registered(name, modality)


def unregister(name: str) -> None:
    """Take back what `register` added under this `name`, if anything."""
    _REGISTERED.pop(name, None)


def registered() -> dict[str, type[Modality] | Modality]:
    """What other processes lack, unless they are sent it."""
    return {name: each.plugin for name, each in _REGISTERED.items()}


class Modalities:
    """The installed modalities. One that is broken fails only the calls that name it."""

    def __init__(
        self,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        adapt: Callable[[CheckedModality], CheckedModality] = lambda modality: modality,
    ) -> None:
        self._adapt = adapt
        self._options = options or {}
        self._loaded: dict[str, CheckedModality] = {}
        self._lock = Lock()
        self.entry_points: dict[str, list[Origin]] = defaultdict(list)
        origins: list[Origin] = [*entry_points(group=GROUP), *_REGISTERED.values()]
        for entry_point in sorted(origins, key=lambda found: found.name):
            self.entry_points[entry_point.name].append(entry_point)
        for namesakes in self.entry_points.values():
            if len(namesakes) > 1:
                namesakes.sort(key=_is_bundled, reverse=True)

    def names(self) -> list[str]:
        return [name for name in self.entry_points if name_fault(name) is None]

    def __getitem__(self, name: str) -> CheckedModality:
        if name not in self._loaded:
            with self._lock:
                if name not in self._loaded:
                    self._loaded[name] = self._adapt(CheckedModality(name, self._load(name)))
        return self._loaded[name]

    def get(self, name: str) -> CheckedModality | None:
        """None where a gallery outlived the plugin, or the plugin fails to load."""
        try:
            return self[name]
        except (UnknownModalityError, PluginError):
            return None

    def require(self, name: str) -> None:
        """Raise unless a plugin of this name is installed. Loads nothing."""
        if name not in self.entry_points:
            hint = suggestion(name.lower(), self.names())
            raise UnknownModalityError(
                f"{name!r} is not an installed modality ({', '.join(self.names())}).{hint}"
            )

    def _load(self, name: str) -> Modality:
        self.require(name)
        return load(self.entry_points[name][0], self.entry_points[name], self._options.get(name, {}))


ModalitiesByName: TypeAlias = Modalities | Mapping[str, CheckedModality]


def load(found: Origin, namesakes: Sequence[Origin], options: Mapping[str, Any]) -> Modality:
    """The plugin behind one of the entry points that share a name."""
    name = found.name
    if fault := name_fault(name):
        raise PluginError(fault)
    # Installing a package must neither replace nor disable a modality that people are enrolled in.
    rivals = [rival for rival in namesakes if rival.value != found.value]
    if rivals and not _is_bundled(found):
        if _is_bundled(rivals[0]):
            raise PluginError(f"The name {name!r} belongs to biofuse's own plugin. Choose another.")
        raise PluginError(f"Both {found.value} and {rivals[0].value} are named {name!r}. Uninstall one.")
    with _loading(name):
        kind = found.load()
    return construct(name, kind, options)


def construct(name: str, maker: object, options: Mapping[str, Any]) -> Modality:
    """From a subclass of `Modality`, or a function that returns an instance of one."""
    misfit = PluginError(f"The {name} plugin must be a subclass of biofuse.plugin.Modality.")
    if isinstance(maker, type) and issubclass(maker, Modality):
        _check_contract(name, maker)
    elif isinstance(maker, type) or not callable(maker):
        raise misfit
    with _loading(name):
        plugin = maker(**options)
        if not isinstance(plugin, Modality):
            raise misfit
        check_declaration(name, plugin)
    return plugin


def check_declaration(name: str, plugin: Modality) -> None:
    """Raise unless the attributes that the core reads are what it takes them for."""
    _check_contract(name, type(plugin))
    types = plugin.sample_types
    if not (isinstance(types, tuple) and types and all(isinstance(kind, type) for kind in types)):
        raise PluginError(f"The {name} plugin's sample_types must be a tuple of classes, such as (Signal,).")
    if not isinstance(plugin.model_id, str):
        raise PluginError(f"The {name} plugin's model_id must be a string.")
    if not isinstance(plugin.calibration, Calibration | None):
        raise PluginError(f"The {name} plugin's calibration must be a biofuse.plugin.Calibration or None.")
    if offers(plugin, "mark") != offers(plugin, "repeats"):
        raise PluginError(f"The {name} plugin must write both mark() and repeats(), or no replay is found.")


def _check_contract(name: str, kind: type[Modality]) -> None:
    if kind.contract != CONTRACT_VERSION:
        raise PluginError(
            f"The {name} plugin follows contract {kind.contract!r}, and this biofuse {CONTRACT_VERSION}."
            " Upgrade the older one."
        )


def _is_bundled(found: Origin) -> bool:
    return found.dist is not None and found.dist.name == "biofuse"


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except BiofuseError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"The {name} plugin failed to load: {type(error).__name__}: {error}") from error
