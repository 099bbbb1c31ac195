"""The built-in ops, a module for each family. Importing a module declares its ops."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
