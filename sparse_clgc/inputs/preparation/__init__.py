"""From a table's raw columns to features. scikit-learn and torch are imported only when used."""
