"""Pilots, their ranking, the improve loop and the choices about several tasks."""
