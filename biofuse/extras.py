"""A clear message when optional libraries are missing."""

from importlib.util import find_spec

from biofuse.errors import MissingExtraError


def require_extra(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError` unless the top-level `modules` of biofuse's `extra` are installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'This needs {", ".join(missing)}. In biofuse\'s source folder, run: pip install ".[{extra}]"'
        )
