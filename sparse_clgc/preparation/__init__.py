"""From a table's raw columns to features. scikit-learn and torch are imported only when used."""

from .recipe import Recipe
from .table import Preparation

__all__ = ["Preparation", "Recipe"]
