"""mypyc lets a class be a second base only if it is marked. The plain package needs no mark."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mypy_extensions import trait
else:

    def trait(mixin: type) -> type:
        return mixin


__all__ = ["trait"]
