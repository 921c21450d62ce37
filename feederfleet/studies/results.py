"""The studies' results, as they lie in their folders.

Every study's summary holds what a run's says of its scenario (`description`, `network`, `homes`,
`start`, `days`, `step_minutes`, `timezone`, `voltage_band`, `loading_limits_percent`, `min_soc`,
`currency`, `synthetic`, `notes`), and:

- `seeds`: how many seeds each variant ran on, counting up from `seed`
- `confidence`: that of every interval and bound
- `runs`: how many runs it rests on; `errors`: a sentence for each way in which runs broke off
- `pandapower_max_error_pu` or `opendss_max_error_pu`: the referee's figure, over all runs

`runs` tables have a column for each plain figure of a run's summary, and `error`, which is empty
text unless the run broke off. Such a run has `failed` true, and no other figures.
"""

from pathlib import Path

from feederfleet.sim.premises import led_by_unsupplied
from feederfleet.sim.result import StoredResult, Table
from feederfleet.sim.tables import table_path
from feederfleet.studies.verdicts import capacity, comparison, sweep


class StoredComparison(StoredResult):
    """Strategies on the same days. The summary's kind is "comparison", and it also holds:

    - `vehicles`
    - `folders`: by strategy, in order, the name of its full run folder for the first seed,
      unless that run broke off
    - `baseline`: the strategy that differences and savings are measured from
    - `reference`: the row that is the aggregator with perfect foresight, or null
    - `forecasts`: the rows that differ only in their trip forecast; empty unless asked for
    - `swaps`: for each of those with the other trip model, its `strategy`, that `model`, what it
      `serves` ("the bid", "departures" or "both"), and the `mean` and `half_width` of its
      `total_cost` less the aggregator's
    """

    runs = Table("A row a run: `strategy`, `seed`, `error`, and the figures of its summary.")
    strategies = Table(
        """A row a strategy: `strategy`, `runs`, and the mean over the seeds of each numeric figure
        of a run's summary (`failed` becomes a share). `saving_share` is the saving in
        `schedule_cost` on the baseline as a share of the reference's; it is NaN for a strategy
        that failed, and where the reference saves nothing."""
    )
    differences = Table(
        """Each strategy minus the baseline, paired by seed: `strategy`, `figure`, `mean`, `low`,
        `high`, `runs`. With one seed, `low` and `high` are NaN."""
    )
    curves = Table(
        """Load at each step, as means over the seeds: `strategy`, `time`, `base_kw`, `ev_kw`, and
        the interval of that mean, `ev_low_kw` and `ev_high_kw` (NaN with one seed)."""
    )

    def run_folder(self, strategy: str) -> Path:
        """The strategy's full result for the first seed."""
        return self.path(self.summary["folders"][strategy])

    @property
    def verdict(self) -> list[str]:
        answer = comparison.sentences_of(self.summary, self.strategies, self.differences)
        return led_by_unsupplied(self.summary, answer)


class StoredCapacity(StoredResult):
    """Hosting capacity. The summary's kind is "capacity", and it also holds all of capacity.json:

    - `risk`, `confidence`, `runs_per_level`, `top_vehicles` (the largest fleet tried), `criterion`
    - `period`, a sentence on the days studied, and `holds_peak`: whether the load's peak is in them
    - `base_failed`: whether limits are broken with no vehicles; `base_failed_share` of the seeds;
      `base_band_needed`, the voltage band that would pass; `base_max_loading_percent`
    - `names`: the user's own name for each element that is mentioned and has one. In the tables
      it is `name`, after `element`, and `limited_by_name`.
    - `strategies`: a list with the following keys for each. The first's are also at the top level.
        - `strategy`
        - `vehicles` and `penetration`: the bound. 0 if it is shown for no fleet.
        - `estimate_vehicles` and `estimate_penetration`: the best estimate
        - `at_least`: whether the bound is the largest fleet tried
        - `limited_by`: the element that most often fails first, such as "line 0", or null;
          `limit_kind`, as in `limits`; `limit_share` of the failing seeds; `limit_when`, in words
        - `grid_vehicles`: where service sets the bound, the bound for the grid alone; else null
        - `margin`: null unless `at_least`. The worst `service_level`, `max_loading_percent` and
          `min_vm_pu` with that fleet; and the largest `passing_vehicles` and smallest
          `failing_vehicles` (or null) among up to four times as many, on a few `seeds`
        - `trips`: which `fleet.trips` the answer and its tables are from; and `other_trips`, the
          `trips`, `vehicles` and `estimate_vehicles` of the higher answer, or null if unchecked
    """

    runs = Table(
        """A row for each run on the network as it is: `strategy`, `vehicles`, `penetration`,
        `seed`, `trips`, `failed`, `pilot` (it only chose the levels), `error`, `element`, `kind`
        and `time` of its first failure, and the figures of its summary."""
    )
    curve = Table(
        """The chance of failure at each level, from 0 vehicles up: `strategy`, `vehicles`,
        `penetration`, `runs`, `failures` (seeds that fail with this fleet or a smaller one),
        `probability`, and its one-sided Clopper-Pearson bounds `low` and `high`."""
    )
    failures = Table(
        """Each seed's smallest failing fleet: `strategy`, `seed`, `vehicles`, `element`, `kind`,
        `time`. The kind is a violation's, "error", or "shortfall", for which the time is when a
        driver first left short, and the element is the most strained one, or "drivers" where the
        grid had no part in it."""
    )
    limits = Table(
        """What fails first, most frequent first: `strategy`, `element`, `kind`, `seeds`, `share`
        of the failing seeds, `fewest_vehicles`, and `when` in words."""
    )
    uprating = Table(
        """The first strategy's capacity with one element enlarged: `strategy`, `element`, `factor`,
        `vehicles` (the bound), `penetration`, `estimate_vehicles`, `at_least`, and `limited_by`."""
    )
    transformers = Table(
        """Of four or more, those that a few seeds overload under the first strategy: `element`,
        `name`, the smallest fleet tried that does (`vehicles`, from 0), the `share` of the seeds
        and highest `loading_percent` with it, and `base_loading_percent`."""
    )

    @property
    def verdict(self) -> list[str]:
        sentences = capacity.sentences_of(self.summary, self.limits, self.uprating)
        if table_path(self.path(), "transformers"):  # format 1 has none
            at = sentences.index(self.summary["period"])
            sentences[at:at] = capacity.transformers(self.transformers)
        return led_by_unsupplied(self.summary, sentences)


class StoredSweep(StoredResult):
    """Settings crossed with seeds. The summary's kind is "sweep", and it also holds:

    - `strategy`: the one that ran, or null if it was varied
    - `varied`: by dotted key, its values in order
    - `variants`: each combination's label, such as "fleet.penetration=0.4", in order

    Every table has `variant` and a column for each varied key, of numbers where all its values are
    numbers and otherwise of text.
    """

    runs = Table("A row a run: the variant, `seed`, `error`, and the figures of its summary.")
    means = Table(
        """A row a variant and figure: `figure`, `mean`, its interval `low` and `high` (NaN with one
        seed), and `runs`. The figure `failed` is a share."""
    )
    differences = Table("As `means`, of each later variant minus the first, paired by seed.")

    @property
    def verdict(self) -> list[str]:
        return led_by_unsupplied(self.summary, sweep.sentences_of(self.summary, self.means))
