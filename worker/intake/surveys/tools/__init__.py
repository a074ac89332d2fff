"""A reader for each survey tool. To add one, put a module here that has a subclass of `Tool`."""

import importlib
import pkgutil

from worker.intake.surveys.tool import Tool

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")

TOOLS = [kind() for kind in Tool.__subclasses__()]
