"""Audit, design and run incentive schemes that learn from the people they pay.

The public names are listed in `__init__.pyi`. Each loads when first used, so that the command line
starts, and rejects bad input, without JAX.
"""

import lazy_loader

from inducement.spec.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
