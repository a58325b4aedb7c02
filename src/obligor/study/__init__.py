"""The study file as typed settings."""
