"""Certified values of an equation and its derivatives, and the ULP measure."""

from ogive.exact.evaluation import evaluate, vjp
from ogive.exact.measure import Exact, closed_range, ulp, ulp_error
from ogive.exact.pointwise import sign_changes, unit_floor

__all__ = ["Exact", "closed_range", "evaluate", "sign_changes", "ulp", "ulp_error", "unit_floor", "vjp"]
