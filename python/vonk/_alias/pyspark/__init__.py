"""PySpark's names, served by Vonk. This folder is on the path only where Vonk has put it."""

import os
import sys

__vonk_alias__ = True

try:
    import vonk
except ImportError:  # An interpreter without Vonk uses the installation that this file is in.
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 4)))
    import vonk

from vonk._compat import alias

__version__ = vonk._core.SPARK_VERSION
__all__ = alias.PUBLIC_NAMES
__getattr__ = alias.top_level_name
sys.meta_path.insert(0, alias.Finder())


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
