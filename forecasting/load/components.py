"""Principal components of the daily weather."""

import numpy as np
import pandas as pd

COMPONENTS = 3


def fit_components(daily: pd.DataFrame) -> dict[str, np.ndarray]:
    """PCA of the standardised columns. A missing value counts as its column's mean."""
    mean, spread = daily.mean().to_numpy(), daily.std(ddof=0).to_numpy()
    spread = np.where(spread > 1e-9, spread, 1.0)
    standard = np.nan_to_num((daily.to_numpy(float) - mean) / spread)
    variance, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    variance, axes = np.maximum(variance[::-1], 0), axes[:, ::-1]
    # An eigenvector's sign is arbitrary; fixing it keeps fits alike on every machine.
    axes = axes * np.where(axes[:1] < 0, -1, 1)
    return {"pca_mean": mean, "pca_spread": spread, "pca_axes": axes, "pca_variance": variance}


def project(pca: dict[str, np.ndarray], daily: pd.DataFrame) -> np.ndarray:
    """(days, components)."""
    standard = np.nan_to_num((daily.to_numpy(float) - pca["pca_mean"]) / pca["pca_spread"])
    return standard @ pca["pca_axes"][:, :COMPONENTS]


def explained_variance(pca: dict[str, np.ndarray], names: list[str]) -> pd.DataFrame:
    """A row a component: its share of the variance, whether it is an input, and its loadings."""
    share = pca["pca_variance"] / max(pca["pca_variance"].sum(), 1e-12)
    number = np.arange(1, len(share) + 1)
    table = {"component": number, "explained": share, "cumulative": np.cumsum(share)}
    loadings = dict(zip(names, pca["pca_axes"], strict=True))
    return pd.DataFrame({**table, "used": number <= COMPONENTS, **loadings})
