"""How columns go together, over the rows where both have a value."""

import numpy as np

from fairlap.datasets.stats.describe import Array

_BLOCK_CELLS = 1 << 17
_DEALS = 1000


def correlations(columns: list[Array]) -> Array:
    """Returns Pearson's r of each pair of roughly centred columns. NaN is a missing value, and an undefined r."""
    width = len(columns)
    counts, sums, squares, products = np.zeros((4, width, width))
    step = _BLOCK_CELLS // width
    for start in range(0, len(columns[0]), step):
        block = np.stack([column[start : start + step] for column in columns])
        missing = np.isnan(block)
        block[missing] = 0
        present = (~missing).astype(np.float64)
        counts += present @ present.T
        sums += block @ present.T  # Of the row's column, where the other has a value too.
        squares += (block * block) @ present.T
        products += block @ block.T
    with np.errstate(all="ignore"):
        spreads = squares - sums * sums / counts
        deviations = np.sqrt(spreads)
        result: Array = (products - sums * sums.T / counts) / deviations / deviations.T
    # Where the shared rows lie far from a column's centre, the subtraction above lost the digits.
    doubtful = (spreads <= 1e-4 * squares) | (squares < 1e-200)
    result[counts < 2] = np.nan
    for i, j in zip(*np.nonzero(np.triu((doubtful | doubtful.T) & (counts >= 2))), strict=True):
        result[i, j] = result[j, i] = _correlation(columns[i], columns[j])
    np.fill_diagonal(result, np.round(result.diagonal()))
    return np.clip(result, -1, 1)


def _correlation(x: Array, y: Array) -> float:
    both = ~(np.isnan(x) | np.isnan(y))
    x, y = x[both], y[both]
    if not np.ptp(x) or not np.ptp(y):
        return np.nan
    return float(np.corrcoef((x - x[0]) / np.ptp(x), (y - y[0]) / np.ptp(y))[0, 1])


def contingency(x: Array, y: Array) -> Array:
    """Returns how often each pair of codes occurs. Code 0 is a missing value."""
    height, width = int(x.max()) + 1, int(y.max()) + 1
    pairs = x.astype(np.intp) * width + y
    return np.bincount(pairs, minlength=height * width).reshape(height, width)[1:, 1:]


def chi_square(table: Array) -> tuple[float, int, float] | None:
    """Returns Pearson's test of independence: the statistic, its degrees of freedom, and the p-value."""
    from scipy.special import chdtrc

    table = table[table.any(1)][:, table.any(0)].astype(np.float64)
    if min(table.shape) < 2:
        return None
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    statistic = float(((table - expected) ** 2 / expected).sum())
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return statistic, freedom, float(chdtrc(freedom, statistic))


def shuffled_p_value(counts: Array) -> float:
    """Returns the p-value of Fisher's exact test of two rows of counts, by dealing the values out again at random.

    The chi-square distribution gives far too small a p-value where many bins expect less than one value.
    """
    from scipy.special import gammaln

    counts = counts[:, counts.any(0)].astype(np.int64)
    totals, fewer = counts.sum(0), counts[counts.sum(1).argmin()]

    def rarity(deal: Array) -> Array:
        return np.asarray((gammaln(deal + 1) + gammaln(totals - deal + 1)).sum(-1))

    generator, seen = np.random.default_rng(0), rarity(fewer) * (1 - 1e-14)
    deals = (generator.multivariate_hypergeometric(totals, fewer.sum(), _DEALS // 10) for _ in range(10))
    return (1 + sum(int((rarity(deal) >= seen).sum()) for deal in deals)) / (1 + _DEALS)
