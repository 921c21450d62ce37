"""Solar output from a profile or from irradiance."""

import numpy as np

from feederfleet.errors import InputError
from feederfleet.grid.settings import SolarSettings

RATED_IRRADIANCE = 1000.0  # W/m²


def output_pu(
    settings: SolarSettings, irradiance: np.ndarray | None, profile_pu: np.ndarray | None
) -> np.ndarray:
    """Output as a share of rated power. Panels lie flat, and their temperature is ignored."""
    if profile_pu is None and irradiance is not None:
        profile_pu = np.clip(settings.performance_ratio * irradiance / RATED_IRRADIANCE, 0, 1)
    if profile_pu is None or not np.isfinite(profile_pu).all():
        raise InputError(
            "grid.solar needs its output at every step. Give grid.solar.profile, or a weather "
            "file with irradiance, that covers the run."
        )
    return profile_pu
