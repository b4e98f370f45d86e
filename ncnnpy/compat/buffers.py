"""The buffer protocol for a class written in Python.

From 3.12 on, a `__buffer__` method is enough. Before that only a C type can offer a buffer, so one is made through
Python's stable C interface, with a single slot that calls the same method.
"""

from __future__ import annotations

import ctypes
import sys
from typing import TYPE_CHECKING, Any

_GET_BUFFER_SLOT = 1
_SUBCLASSABLE = 1 << 10

_GetBuffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)


class _Slot(ctypes.Structure):
    _fields_ = (("slot", ctypes.c_int), ("function", _GetBuffer))


class _Spec(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basicsize", ctypes.c_int),
        ("itemsize", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.POINTER(_Slot)),
    )


def _exporter() -> type:
    get_buffer = _GetBuffer(("PyObject_GetBuffer", ctypes.pythonapi))
    from_spec = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(_Spec))(("PyType_FromSpec", ctypes.pythonapi))

    def delegate(owner: Any, view: int, flags: int) -> int:
        try:
            return int(get_buffer(owner.__buffer__(flags), view, flags))
        except BufferError:  # an exception cannot pass through a callback
            return -1

    slots = (_Slot * 2)(_Slot(_GET_BUFFER_SLOT, _GetBuffer(delegate)))  # the zeroed one ends the list
    spec = _Spec(f"{__name__}.Exporter".encode(), object.__basicsize__, 0, _SUBCLASSABLE, slots)
    made = from_spec(spec)
    made.__ncnnpy_spec__ = spec  # the type points into it
    return made  # type: ignore[no-any-return]


if TYPE_CHECKING or sys.version_info >= (3, 12):

    class Exporter:
        """A subclass's `__buffer__` serves `memoryview`, `np.frombuffer` and the like."""

else:
    Exporter = _exporter()
