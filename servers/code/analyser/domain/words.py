"""Long lists of names, written as text."""

# What performance packages call the functions that give one number for a whole series.
PERFORMANCE_FIGURES = """
    max_drawdown calc_max_drawdown sharpe sharpe_ratio calc_sharpe sortino sortino_ratio calc_sortino_ratio calmar
    calmar_ratio calc_calmar_ratio cagr calc_cagr annual_return annual_volatility volatility downside_risk omega
    omega_ratio tail_ratio value_at_risk conditional_value_at_risk cum_returns_final calc_total_return"""


def word_set(names: str) -> frozenset[str]:
    return frozenset(names.split())
