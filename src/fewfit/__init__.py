"""Label a few rows, fit in seconds.

`__init__.pyi` lists the whole public interface. Each name is imported on first use, so that the
command starts quickly.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
