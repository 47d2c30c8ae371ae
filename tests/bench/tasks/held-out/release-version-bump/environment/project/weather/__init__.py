"""Forecasts for the terminal."""

__version__ = "1.4.2"
