"""A clear message when optional libraries are missing."""

from importlib.util import find_spec

from biofuse.errors import MissingExtraError


def require_extra(extra: str, *modules: str) -> None:
    """Raise with the install command unless every top-level module can be imported. It imports nothing.

    Args:
        extra: The extra of biofuse that supplies the modules.
        modules: Their names.

    Raises:
        MissingExtraError: A module is not installed.
    """
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'This needs {", ".join(missing)}. In biofuse\'s source folder, run: pip install ".[{extra}]"'
        )
