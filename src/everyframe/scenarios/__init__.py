"""Scenarios: steps that make videos, and gates that judge them."""
