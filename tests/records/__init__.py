"""A test record for every op, in a module for each family."""

import importlib
import pkgutil

from tests.support.records import RECORDS

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["RECORDS"]
