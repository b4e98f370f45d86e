"""ncnn's layers by family. Importing the package imports each family, which registers its layers."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
