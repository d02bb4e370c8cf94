"""Formulas and arrays, into a design matrix. All use of patsy is here."""
