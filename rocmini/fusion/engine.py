"""What `rocmini.switch` needs to connect CuPy to the recorder. It is not a public interface."""

from ._libraries import Library, record_or_call, record_roll, record_transform
from ._recording.deferred import Deferred, called, set_item
from ._recording.recorder import unfused
from ._recording.rules import NUMBERS
