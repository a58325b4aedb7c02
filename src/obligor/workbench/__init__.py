"""The bin editor in a browser. It needs the `workbench` extra."""

from obligor.workbench.launch import Running, serve, start

__all__ = ["Running", "serve", "start"]
