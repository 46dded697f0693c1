"""Runs the conformance checks, all at once or as one pytest test each."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from biofuse.errors import BiofuseError, InputError, MissingExtraError, PluginError, UnknownModalityError
from biofuse.plugin import Modality
from biofuse.testing import basics, hooks, robustness, stored_features
from biofuse.testing.requirements import BreachError, UntestableError
from biofuse.testing.specimen import (
    ConformanceCheck,
    Plugin,
    Samples,
    SamplesError,
    Specimen,
    name_of,
    settled,
)

if TYPE_CHECKING:
    import pytest

#: Every later check rests on these, so once one fails the rest would only repeat it.
_FOUNDATIONS = (basics.declaration, basics.features, basics.shapes)
#: In the order in which they are written.
CHECKS = [
    each
    for module in (basics, stored_features, robustness, hooks)
    for each in vars(module).values()
    if isinstance(each, ConformanceCheck)
]
_SKIPPED = "skipped: "


class ConformanceError(PluginError, AssertionError):
    """The `plugin` failed checks. For each, `failures` has what went wrong and the fix."""

    def __init__(self, plugin: str, failures: Mapping[str, str]) -> None:
        super().__init__(plugin, failures)
        self.plugin = plugin
        self.failures = dict(failures)

    def __str__(self) -> str:
        lines = [f"{name}: {failure}" for name, failure in self.failures.items()]
        return "\n".join([f"{self.plugin} fails {', '.join(self.failures)}.", *lines])


def check_modality(plugin: Plugin, samples: Samples = None, *, skip: Collection[str] = ()) -> dict[str, str]:
    """Check a `plugin`, as a class, an instance or an installed name, against the contract.

    `samples` are two or more good samples or paths, or else its `simulate` makes them. Grouped by person, as
    a dict or a list of lists, they allow more checks. `skip` names checks to leave out. For each check it
    gives "passed", "not offered", or "skipped" and why. It raises one `ConformanceError` for all that fail,
    and `InputError` if the samples are too few or unreadable.
    """
    run = _Run(plugin, samples, skip)
    outcomes = {check.name: run.outcome(check) for check in CHECKS}
    errors = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, ConformanceError)}
    if errors:
        failures = {name: error.failures[name] for name, error in errors.items()}
        raise ConformanceError(name_of(plugin), failures) from next(iter(errors.values())).__cause__
    return {name: str(outcome) for name, outcome in outcomes.items()}


def parametrize_with_checks(
    plugins: Plugin | Iterable[Plugin], samples: Samples = None, *, skip: Collection[str] = ()
) -> "pytest.MarkDecorator":
    """Give a pytest decorator that makes a test of each check of one or more `plugins`.

    Put it on `def test_contract(plugin, check): check(plugin)`. `samples` and `skip` are as for
    `check_modality`. Nothing is loaded until a test runs.
    """
    import pytest

    def case(run: _Run, check: ConformanceCheck) -> object:
        def run_check(plugin: Plugin) -> None:
            __tracebackhide__ = True
            outcome = (run if plugin is run.plugin else _Run(plugin, samples, skip)).outcome(check)
            if isinstance(outcome, ConformanceError):
                raise outcome
            if outcome.startswith(_SKIPPED):
                pytest.skip(outcome.removeprefix(_SKIPPED))

        return pytest.param(run.plugin, run_check, id=f"{name_of(run.plugin)}-{check.name}")

    samples = settled(samples)
    listed = [plugins] if isinstance(plugins, str | type | Modality) else plugins
    runs = [_Run(plugin, samples, skip) for plugin in listed]
    cases = [case(run, check) for run in runs for check in CHECKS]
    return pytest.mark.parametrize(("plugin", "check"), cases)


class _Run:
    """One plugin's outcomes, each worked out when first asked for."""

    def __init__(self, plugin: Plugin, samples: Samples, skip: Collection[str]) -> None:
        self.plugin = plugin
        self._specimen = Specimen(plugin, samples)
        self._outcomes: dict[str, str | ConformanceError] = {}
        known = [check.name for check in CHECKS]
        for name in [skip] if isinstance(skip, str) else skip:
            if name not in known:
                raise InputError(f"There is no check {name!r} to skip. There are: {', '.join(known)}.")
            self._outcomes[name] = f"{_SKIPPED}as asked"

    def outcome(self, check: ConformanceCheck) -> str | ConformanceError:
        if check.name not in self._outcomes:
            self._outcomes[check.name] = self._run(check)
        return self._outcomes[check.name]

    def _run(self, check: ConformanceCheck) -> str | ConformanceError:
        for earlier in _FOUNDATIONS[: CHECKS.index(check)]:
            if isinstance(self.outcome(earlier), ConformanceError):
                return f"{_SKIPPED}the {earlier.name} check failed"
        try:
            return check.run(self._specimen) or "passed"
        except UntestableError as why:
            return f"{_SKIPPED}{why}"
        except (SamplesError, UnknownModalityError, MissingExtraError):
            raise
        except (BreachError, BiofuseError) as error:
            failure = ConformanceError(self._specimen.name, {check.name: f"{error}\n    Fix: {check.fix}"})
            failure.__cause__ = None if isinstance(error, BreachError) and not error.__cause__ else error
            return failure
