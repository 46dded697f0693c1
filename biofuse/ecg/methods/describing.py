"""A record's features under any number of recipes. What two recipes share is computed once."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numpy as np

from biofuse.ecg.lead_sets import CODES, Codes, pair_leads
from biofuse.ecg.leads import LEADS
from biofuse.ecg.methods.arrays import Array
from biofuse.ecg.methods.estimators import JointFeature, seeded
from biofuse.ecg.methods.recipes import Recipe, Step
from biofuse.ecg.methods.recipes.parts import CUTS, FEATURES
from biofuse.ecg.methods.segments import Record
from biofuse.errors import BiofuseError, ConfigError

Chain: TypeAlias = tuple[Step, ...]
#: A few numbers that differ by at most 1 between one sensor's captures. Empty if they are not known.
Recorder: TypeAlias = tuple[float, ...]


def pair_channels(first: Codes, second: Codes) -> list[tuple[int, int]]:
    """As `pair_leads`, but leads that were described together pair only with the same set."""
    together = max(*first, *second) >= len(LEADS)
    return [] if together and first != second else pair_leads(first, second)


class Description(NamedTuple):
    """`rows` is (rows, channels, features). A channel is a lead, or one set of leads described together.

    `recorder` and `beat`, the first lead's average, tell a gallery's sensors apart. No recipe sees them.
    """

    channels: Codes
    rows: Array
    recorder: Recorder = ()
    beat: Array = np.empty(0)

    def matrix(self, channels: Codes) -> Array | None:
        """(rows, features) for these channels one after another, or None if one is missing."""
        pairs = pair_channels(channels, self.channels)
        if len(pairs) < len(channels):
            return None
        return self.rows[:, [own for _, own in pairs]].reshape(len(self.rows), -1)

    def __repr__(self) -> str:
        return f"Description({self.rows.shape})"


class Describer:
    def __init__(self, record: Record, seed: int = 0) -> None:
        self._record = record
        self._seed = seed
        self._done: dict[tuple[bool, str], Array] = {}

    def describe(self, recipe: Recipe) -> Description:
        one = recipe.leads == "first" and len(self._record.leads) > 1
        with running(recipe, self._seed):
            chains = [self._run(chain, one) for chain in recipe.features]
        # Cuts differ in their number of rows, so the shorter ones repeat theirs.
        count = max(map(len, chains))
        chains = [rows[np.arange(count) * len(rows) // count] for rows in chains]
        channels = tuple(CODES[lead] for lead in self._record.leads[: 1 if one else None])
        if any(rows.shape[1] != len(channels) for rows in chains):
            chains = [rows.reshape(count, 1, -1) for rows in chains]
            channels = (len(LEADS) + crc32(bytes(channels)),)
        return Description(channels, np.concatenate(chains, axis=2, dtype=np.float32))

    def _run(self, chain: Chain, one_lead: bool) -> Array:
        key, step = (one_lead, repr(chain)), chain[-1]
        if key not in self._done and len(chain) > 1:
            self._done[key] = self._apply(step, self._run(chain[:-1], one_lead))
        elif key not in self._done:
            self._done[key] = CUTS[step.part](self._record, **step.settings)[:, : 1 if one_lead else None]
        return self._done[key]

    def _apply(self, step: Step, rows: Array) -> Array:
        part = step.build(FEATURES, self._seed)
        if step.is_own:
            rows = rows.copy()  # it may write into them, and other recipes share them
        if not isinstance(part, JointFeature):
            return np.asarray(part.transform(rows.reshape(-1, rows.shape[2]))).reshape(*rows.shape[:2], -1)
        if hasattr(part, "leads"):
            part.leads = self._record.leads[: rows.shape[1]]
        return part.transform(rows)[:, None]


@contextmanager
def running(recipe: Recipe, seed: int) -> Iterator[None]:
    """Names the recipe in any failure, since it may hold any setting, and seeds the user's own parts."""
    try:
        with seeded(seed) if recipe.needs_global_seed else nullcontext():
            yield
    except BiofuseError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]  # scikit-learn goes on to quote the values
        raise ConfigError(
            f"The {recipe.name} method failed: {type(error).__name__}: {cause} Check its parts' settings."
        ) from error
